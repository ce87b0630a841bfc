"""`python peer.py NAME IN OUT`: the equivalent of `wbd segment` for jieba or rjieba, with minimal imports."""

import sys
from importlib import import_module

if __name__ == "__main__":
    module_name, input_path, output_path = sys.argv[1:]
    segment = import_module(module_name).cut
    with open(input_path, encoding="utf-8") as lines, open(output_path, "w", encoding="utf-8") as output:  # noqa: PTH123
        output.writelines(" ".join(segment(line.rstrip("\n"))) + "\n" for line in lines)
