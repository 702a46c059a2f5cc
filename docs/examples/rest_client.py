"""python rest_client.py image.jpg mask.png output.png"""

import base64
import json
import sys
import urllib.request
from pathlib import Path

URL = "http://localhost:8501/v1/models/inpaint:predict"


def build_request(image: bytes, mask: bytes) -> dict:
    files = {"image_bytes": image, "mask_bytes": mask}
    instance = {name: {"b64": base64.b64encode(data).decode()} for name, data in files.items()}
    return {"signature_name": "encoded", "instances": [instance]}


if __name__ == "__main__":
    image_path, mask_path, output_path = map(Path, sys.argv[1:])
    body = json.dumps(build_request(image_path.read_bytes(), mask_path.read_bytes())).encode()
    with urllib.request.urlopen(URL, body) as response:
        output_path.write_bytes(base64.b64decode(json.load(response)["predictions"][0]["b64"]))
