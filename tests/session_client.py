"""Runs an export as TF Serving does: through a session, with nothing of this library imported.

`python session_client.py EXPORT` reads pickled lists of (signature name, inputs) from stdin. For
each list, it writes the outputs or error messages to stdout.
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf


def main():
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def

        def run_request(request):
            signature_name, inputs = request
            signature = signatures[signature_name]
            assert inputs.keys() == signature.inputs.keys(), signature_name  # as the server checks
            feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
            fetches = {name: output.name for name, output in signature.outputs.items()}
            try:
                return session.run(fetches, feeds)
            except tf.errors.InvalidArgumentError as error:
                return error.message

        library_prefixes = "inpaint_", "pepsi_", "structure_"
        assert not any(name.startswith(library_prefixes) for name in sys.modules)
        with ThreadPoolExecutor(4) as executor:
            while sys.stdin.buffer.peek():
                responses = list(executor.map(run_request, pickle.load(sys.stdin.buffer)))
                pickle.dump(responses, sys.stdout.buffer)
                sys.stdout.flush()


if __name__ == "__main__":
    main()
