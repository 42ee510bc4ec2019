"""What ONNX says: cases, contracts, the oracle and the verdict."""
