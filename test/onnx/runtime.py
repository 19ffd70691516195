"""Checks ONNX files with ONNX's own checker, and runs them in ONNX Runtime.

It reads a JSON list of { path, inputs } from standard input. An input is given by name, as a flat list in which null is
a gap. For each file it prints the inputs' shapes, the outputs and the metadata.
"""
import json
import sys

import numpy as np
import onnx
import onnxruntime


def run(path, inputs):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    arrays = {
        each.name: np.array(inputs[each.name], object if each.type == "tensor(string)" else np.float32).reshape(-1, *each.shape[1:])
        for each in session.get_inputs()
    }
    return {
        "shapes": {each.name: each.shape for each in session.get_inputs()},
        "outputs": {each.name: values.tolist() for each, values in zip(session.get_outputs(), session.run(None, arrays))},
        "metadata": session.get_modelmeta().custom_metadata_map,
    }


onnxruntime.set_default_logger_severity(3)
print(json.dumps([run(**each) for each in json.load(sys.stdin)]))
