"""The experiments of Tao Xiang's 2021 study of Newton-CG on text, run again."""
