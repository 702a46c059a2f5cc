"""An output keeps its source's metadata, except what could show the inpainted content."""

import contextlib
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, IptcImagePlugin

from inpaint_core.errors import UserError
from inpaint_core.image_io.xmp import sanitize_xmp
from tests.image_io.round_trip import (
    PIXELS,
    create_exif,
    edit_file,
    encode_image,
    encode_png,
    format_raw_profile,
    open_bytes,
    read_file,
    serialize_chunk,
)

Tag, IFD = ExifTags.Base, ExifTags.IFD
FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RIGHTS = "© Zoë".encode()
THUMBNAIL = b"\xff\xd8\xff\xe0SECRET"
XMP = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:xmp="http://ns.adobe.com/xap/1.0/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:o="urn:other"
 xmp:Rating="4" o:Depth="SECRET">
<dc:creator><rdf:Seq><rdf:li>Zoë</rdf:li></rdf:Seq></dc:creator>
<dc:subject><rdf:Bag><rdf:li>SECRET</rdf:li></rdf:Bag></dc:subject>
<xmp:Thumbnails>SECRET</xmp:Thumbnails><o:Regions>SECRET</o:Regions>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def serialize_datasets(*datasets):
    return b"".join(struct.pack(">BBBH", 28, 2, key, len(value)) + value for key, value in datasets)


IPTC = serialize_datasets((25, b"moss"), (25, b"stone"), (116, RIGHTS), (202, THUMBNAIL))
EXPECTED_IPTC = {(2, 25): [b"moss", b"stone"], (2, 116): RIGHTS}
RESOURCES = b"".join(
    struct.pack(">4sH2xI", b"8BIM", code, len(data)) + data + bytes(len(data) % 2)
    for code, data in {0x40C: THUMBNAIL + b"!", 0x404: IPTC}.items()
)


def create_tagged_jpeg():
    exif = Image.Exif()
    exif.update({Tag.Make: "Maker", Tag.Copyright: RIGHTS})
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2020:01:02 03:04:05", Tag.MakerNote: b"SECRET"}
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    payload = b"Photoshop 3.0\0" + RESOURCES
    extra = b"\xff\xed" + struct.pack(">H", len(payload) + 2) + payload
    return encode_image(
        "JPEG", exif=exif, xmp=XMP, extra=extra, icc_profile=PROFILE, dpi=(300, 150), comment="Hi"
    )


def get_dpi(image):
    exif = image.getexif()
    return image.info.get("dpi") or (exif[Tag.XResolution], exif[Tag.YResolution])


@pytest.mark.parametrize("format", FORMATS)
def test_safe_metadata_survives_two_edits(format):
    output = edit_file(edit_file(create_tagged_jpeg(), format))
    image = open_bytes(output)
    exif = image.getexif()
    assert exif[Tag.Copyright].encode("latin-1") == RIGHTS
    assert exif.get_ifd(IFD.Exif) == {Tag.DateTimeOriginal: "2020:01:02 03:04:05"}
    assert exif.get_ifd(IFD.GPSInfo) == {ExifTags.GPS.GPSLatitudeRef: "N"}
    assert image.info["icc_profile"] == PROFILE
    assert get_dpi(image) == pytest.approx((300, 150), abs=0.02)
    assert b'xmp:Rating="4"' in image.info["xmp"]
    assert "<rdf:li>Zoë</rdf:li>".encode() in image.info["xmp"]
    assert b"SECRET" not in output


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
def test_iptc_survives_format_conversion(format):
    output = edit_file(edit_file(create_tagged_jpeg(), format), "JPEG")
    assert IptcImagePlugin.getiptcinfo(open_bytes(output)) == EXPECTED_IPTC


@pytest.mark.parametrize("block", [IPTC, RESOURCES], ids=["bare", "resources"])
@pytest.mark.parametrize("bytes_per_line", [1, 2, 36])
def test_png_raw_iptc_profile_loses_only_thumbnail(block, bytes_per_line):
    profile = format_raw_profile("iptc", block, bytes_per_line)
    output = edit_file(encode_png(text={"Raw profile type iptc": profile}))
    lines = open_bytes(output).text["Raw profile type iptc"].split()[2:]
    assert bytes.fromhex("".join(lines)) == IPTC.removesuffix(serialize_datasets((202, THUMBNAIL)))


def test_png_text_is_kept_unless_it_embeds_an_image():
    safe_text = {"Copyright": "© Zoë", "Title": "写真", "Comment": "Hi"}
    unsafe_text = {
        "mxfile": "<shape/>",
        "url": "data:image/png;base64,AAAA",
        "hexadecimal": "00FFD8\nFFE0",
        "base64": "/9\r\nj/4AAQ",
    }
    source = encode_png(text=safe_text | unsafe_text)
    assert open_bytes(edit_file(source)).text == safe_text
    image = open_bytes(edit_file(source, "JPEG"))
    assert image.getexif()[Tag.Copyright].encode("latin-1") == RIGHTS
    assert image.info["comment"] == b"Hi"


def test_resolution_rotates_with_image():
    source = encode_image("JPEG", np.rot90(PIXELS), exif=create_exif(6), dpi=(300, 150))
    assert get_dpi(open_bytes(edit_file(source, "PNG"))) == pytest.approx((150, 300), abs=0.02)
    assert get_dpi(open_bytes(edit_file(source))) == (300, 150)


@pytest.mark.parametrize("format", ["TIFF", "JPEG"])
def test_missing_resolution_is_not_added(format):
    assert open_bytes(edit_file(encode_image(format), "PNG")).info == {}


@pytest.mark.parametrize("format", FORMATS)
def test_pixel_aspect_ratio_survives_format_conversion(format):
    png = encode_png()
    source = png[:33] + serialize_chunk(b"pHYs", struct.pack(">IIB", 11, 10, 0)) + png[33:]
    info = open_bytes(edit_file(edit_file(source, format), "PNG")).info
    assert info["aspect"] == (11, 10)
    assert "dpi" not in info


def test_png_with_megabytes_of_compressed_xmp_is_read():
    packet = XMP.decode().replace("<o:Regions>", "<o:Regions>" + "x" * 2**21).replace("ë", "写")
    source = encode_png(text={"XML:com.adobe.xmp": packet}, compress_text=True)
    assert b'xmp:Rating="4"' in open_bytes(edit_file(source)).info["xmp"]


def test_long_comment_spans_jpeg_segments():
    comment = "Zoë! " * 14_000
    jpeg = edit_file(encode_png(text={"Comment": comment}), "JPEG")
    assert open_bytes(edit_file(jpeg, "PNG")).text == {"Comment": comment}


def test_oversized_blocks_in_jpeg_lose_largest_fields_with_warning(caplog):
    long_datasets = [(120, b"a" * 32_000), (118, b"b" * 32_700)]
    text = {
        "Description": "x" * 80_000,
        "Author": "Zoe",
        "XML:com.adobe.xmp": XMP.decode().replace("Zoë", "写" * 30_000),
        "Raw profile type iptc": format_raw_profile("iptc", serialize_datasets(*long_datasets)),
    }
    image = open_bytes(edit_file(encode_png(text=text), "JPEG"))
    assert dict(image.getexif()) == {Tag.Artist: "Zoe"}
    assert b'xmp:Rating="4"' in image.info["xmp"]
    assert IptcImagePlugin.getiptcinfo(image) == {(2, 120): b"a" * 32_000}
    assert [record.args for record in caplog.records] == [("XMP",), ("EXIF",), ("IPTC",)]


def test_long_icc_profile_spans_jpeg_segments():
    profile = PROFILE + np.random.default_rng(0).bytes(1_200_000)
    output = edit_file(encode_png(icc_profile=profile), "JPEG")
    assert open_bytes(output).info["icc_profile"] == profile


def test_exif_keeps_field_types_and_drops_thumbnail_and_malformed_entries():
    main = struct.pack("<HHHI4s", 3, Tag.Make, 2, 4, b"Cam\0")
    main += struct.pack("<HHII", IFD.Exif, 4, 1, 50)
    main += struct.pack("<HHI4sI", IFD.GPSInfo, 2, 3, b"no\0\0", 80)  # text, not an offset
    camera = struct.pack("<HHHI4s", 2, Tag.SceneType, 7, 1, b"\1")
    camera += struct.pack("<HHIII", 50000, 7, len(THUMBNAIL), 110, 0)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 110, 514, 4, 1, len(THUMBNAIL), 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + main + camera + second + THUMBNAIL

    output = edit_file(encode_image("JPEG", exif=exif))

    assert set(open_bytes(output).getexif()) == {Tag.Make, IFD.Exif}
    assert struct.pack("<HHI4s", Tag.SceneType, 7, 1, b"\1") in output
    assert b"SECRET" not in output


def test_unicode_user_comment_follows_byte_order():
    exif = Image.Exif()
    exif.endian = ">"
    exif[IFD.Exif] = {Tag.UserComment: b"UNICODE\0" + "写真".encode("utf-16-be")}
    written = open_bytes(edit_file(encode_image("JPEG", exif=exif))).getexif()
    encoding = {"<": "utf-16-le", ">": "utf-16-be"}[written.endian]
    assert written.get_ifd(IFD.Exif)[Tag.UserComment][8:].decode(encoding) == "写真"


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_corrupt_byte_gives_image_or_user_error(format):
    source = read_file(create_tagged_jpeg()).replace_pixels(PIXELS[:8, :8]).encode(format)
    rng, readable_count = np.random.default_rng(0), 0
    for _ in range(150):
        corrupt = bytearray(source)
        corrupt[rng.integers(len(source))] = rng.integers(256)
        with contextlib.suppress(UserError):
            image_file = read_file(bytes(corrupt))
            image_file.replace_pixels(~image_file.pixels[:8, :8]).encode(format)
            readable_count += 1
    assert readable_count


@pytest.mark.parametrize(
    "packet", [b"", b"<a>", b"<a/>", b'<!DOCTYPE a [<!ENTITY b "c">]>' + XMP[50:]]
)
def test_sanitize_xmp_invalid_packet_returns_none(packet):
    assert sanitize_xmp(packet) is None
