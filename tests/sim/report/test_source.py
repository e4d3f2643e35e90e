from hashlib import sha256

import onnx
import pytest

from crumbc.sim.report.source import identify
from tests.support.model_files import noise, write_onnx


@pytest.mark.parametrize("files", [["m.onnx.data"], ["b", "w"]])
def test_the_digest_and_size_cover_external_data(files, tmp_path):
    text = "(float[1,4] x) => (float[1,2] y) {y = Gemm(x, w, b)}"
    path = write_onnx(tmp_path / "m.onnx", text, w=noise(4, 2), b=noise(2))
    where = {"all_tensors_to_one_file": len(files) == 1, "location": files[0]}
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0, **where)
    (tmp_path / "unrelated.data").write_text("other")
    whole = b"".join((tmp_path / name).read_bytes() for name in ["m.onnx", *files])
    source = identify(path)
    assert (source.sha256, source.bytes) == (sha256(whole).hexdigest(), len(whole))
