"""All that a trained policy does, with NumPy and MuJoCo alone.

Training acts with this code, a bundle carries a copy of it, and the ONNX graph is traced from it.
So its imports are relative, and reach nothing of hac but `arrays` and `errors`.
"""
