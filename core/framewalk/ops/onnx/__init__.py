"""ONNX's ops. ONNX Runtime computes all but the containers and the bookkeeping of loops."""
