"""python grpc_client.py image.jpg mask.png output.png"""

import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

CHANNEL_OPTIONS = [("grpc.max_receive_message_length", -1)]  # the default is 4 MiB
TIMEOUT_SECONDS = 30


def build_request(image: bytes, mask: bytes) -> predict_pb2.PredictRequest:
    return predict_pb2.PredictRequest(
        model_spec={"name": "inpaint", "signature_name": "encoded"},
        inputs={
            "image_bytes": tf.make_tensor_proto([image]),
            "mask_bytes": tf.make_tensor_proto([mask]),
        },
    )


if __name__ == "__main__":
    image_path, mask_path, output_path = map(Path, sys.argv[1:])
    request = build_request(image_path.read_bytes(), mask_path.read_bytes())
    with grpc.insecure_channel("localhost:8500", CHANNEL_OPTIONS) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        response = service.Predict(request, timeout=TIMEOUT_SECONDS)
    output_path.write_bytes(response.outputs["output_bytes"].string_val[0])
