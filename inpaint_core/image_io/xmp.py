"""Filters and edits XMP packets."""

from collections.abc import Container, Iterable, Mapping
from typing import Any
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
GPANO = "http://ns.google.com/photos/1.0/panorama/"
PACKET_TEMPLATE = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">{}</x:xmpmeta><?xpacket end="w"?>'
)
# An allowlist, because any program may add a property that holds a preview or a person's name.
ALLOWED_NAMESPACES = {
    GPANO,
    "http://ns.adobe.com/xap/1.0/rights/",
    "http://creativecommons.org/ns#",
    "http://ns.useplus.org/ldf/xmp/1.0/",
    "http://ns.adobe.com/exif/1.0/aux/",
    "http://cipa.jp/exif/1.0/",
}
ALLOWED_PROPERTIES = {
    "http://purl.org/dc/elements/1.1/": "creator contributor publisher rights source date",
    "http://ns.adobe.com/xap/1.0/": "Rating Label CreateDate ModifyDate CreatorTool",
    "http://ns.adobe.com/photoshop/1.0/": "Credit Source AuthorsPosition DateCreated Instructions "
    "TransmissionReference City State Country",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "CreatorContactInfo Location CountryCode",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "DigitalSourceType LocationCreated",
    "http://ns.microsoft.com/photo/1.0/": "Rating",
}

type Node = Any  # a minidom element or attribute


def sanitize_xmp(packet: bytes, extra_namespaces: Container[str] = ()) -> bytes | None:
    """Removes every property that could show or describe the inpainted content.

    Args:
        packet: XMP from any source.
        extra_namespaces: The URIs of namespaces to keep in addition to the allowlist.

    Returns:
        A new packet, or None if `packet` is malformed or has no allowed property.
    """
    try:
        root = _parse_packet(packet)
        nodes = [node for node in _list_properties(root) if not _is_allowed(node)]
        _remove_properties(root, (n for n in nodes if n.namespaceURI not in extra_namespaces))
        return _serialize_packet(root)
    except ExpatError, RecursionError, LookupError, ValueError:
        return None


def read_properties(packet: bytes, namespace: str) -> dict[str, str]:
    """Returns the text of each property in `namespace` of a sanitized packet, by local name."""
    return {
        node.localName: "".join(child.nodeValue or "" for child in node.childNodes).strip()
        for node in _list_properties(_parse_packet(packet))
        if node.namespaceURI == namespace
    }


def replace_properties(
    packet: bytes, namespace: str, prefix: str, properties: Mapping[str, str]
) -> bytes | None:
    """Replaces all properties in one namespace.

    Args:
        packet: A sanitized packet.
        namespace: The namespace's URI.
        prefix: The XML prefix to declare for `namespace`.
        properties: The new values, by local name.

    Returns:
        A new packet, or None if no property remains.
    """
    root = _parse_packet(packet)
    nodes = _list_properties(root)
    _remove_properties(root, (node for node in nodes if node.namespaceURI == namespace))
    description = _get_child_elements(root)[0]
    for name, value in properties.items():
        description.setAttributeNS(XMLNS_NAMESPACE, f"xmlns:{prefix}", namespace)
        description.setAttributeNS(namespace, f"{prefix}:{name}", value)
    return _serialize_packet(root)


def prepend_description(packet: bytes | None, description: str) -> bytes | None:
    """Returns the sanitized `packet` with the XML of another rdf:Description at its start."""
    root = _parse_packet(packet or f'<rdf:RDF xmlns:rdf="{RDF}"/>'.encode())
    root.insertBefore(minidom.parseString(description).documentElement, root.firstChild)
    return _serialize_packet(root)


def measure_properties(packet: bytes) -> list[int]:
    """Returns a lower bound on the size in bytes of each property of a sanitized packet."""
    return [
        len((node.toxml() if node.nodeType == node.ELEMENT_NODE else node.value).encode())
        for node in _list_properties(_parse_packet(packet))
    ]


def select_properties(packet: bytes, indices: Container[int]) -> bytes | None:
    """Returns a packet with the properties at `indices` of `measure_properties`, if any."""
    root = _parse_packet(packet)
    nodes = _list_properties(root)
    _remove_properties(root, (node for index, node in enumerate(nodes) if index not in indices))
    return _serialize_packet(root)


def _parse_packet(packet: bytes) -> Node:
    """Returns the rdf:RDF element, with its parent's namespace declarations."""
    document = minidom.parseString(packet.strip(b"\0 \r\n\t"))
    if document.doctype:
        raise ValueError("packet must not have a DOCTYPE")
    root: Node = document.getElementsByTagNameNS(RDF, "RDF")[0]
    for name, value in root.parentNode.attributes.items() if root.parentNode.attributes else ():
        if name.startswith("xmlns:") and not root.hasAttribute(name):
            root.setAttribute(name, value)
    for element in (root, *_get_child_elements(root)):  # drops comments and stray text
        element.childNodes[:] = _get_child_elements(element)
    return root


def _serialize_packet(root: Node) -> bytes | None:
    return PACKET_TEMPLATE.format(root.toxml()).encode() if _list_properties(root) else None


def _list_properties(root: Node) -> list[Node]:
    """A property is an attribute or a child element of an rdf:Description."""
    return [
        node
        for description in root.childNodes
        for node in (*description.attributes.values(), *description.childNodes)
        if node.namespaceURI not in (XMLNS_NAMESPACE, RDF)
    ]


def _remove_properties(root: Node, nodes: Iterable[Node]) -> None:
    removed = set(nodes)
    for description in root.childNodes:
        for attribute in removed.intersection(description.attributes.values()):
            description.removeAttributeNode(attribute)
        description.childNodes[:] = [node for node in description.childNodes if node not in removed]


def _is_allowed(node: Node) -> bool:
    allowed_names = ALLOWED_PROPERTIES.get(node.namespaceURI, "").split()
    return node.namespaceURI in ALLOWED_NAMESPACES or node.localName in allowed_names


def _get_child_elements(parent: Node) -> list[Node]:
    return [node for node in parent.childNodes if node.nodeType == node.ELEMENT_NODE]
