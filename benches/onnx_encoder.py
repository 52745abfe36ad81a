"""Time ONNX Runtime (f32, one thread) on the tokens that `measure-search encoder` prints.

Usage: onnx_encoder.py MODEL.onnx < TOKENS. Needs numpy and onnxruntime.
"""

import json
import sys
import time

import numpy as np
import onnxruntime


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    texts: list[list[int]] = sorted(json.load(sys.stdin), key=len)

    def seconds(batch_size: int) -> float:
        start = time.perf_counter()
        for first in range(0, len(texts), batch_size):
            batch = texts[first : first + batch_size]
            ids = np.array([text + [0] * (len(batch[-1]) - len(text)) for text in batch], dtype=np.int64)
            session.run(None, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids})
        return time.perf_counter() - start

    fastest = min(seconds(size) for size in (1, 6, 16) for _ in range(3))
    print(f"tokens a second: ONNX Runtime {sum(map(len, texts)) / fastest:.0f}, at its best batch size")


if __name__ == "__main__":
    main()
