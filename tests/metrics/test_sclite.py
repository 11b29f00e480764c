import re
import subprocess

import pytest


@pytest.mark.needs("sclite")
def test_sclite_agrees_on_both_kinds_of_file(cli, corpus, tmp_path):
    result = cli("evaluate", "starter:depth", corpus / "manifest.csv", "--sclite", tmp_path, "--json").json
    for files in ("-r ref.trn trn -h hyp.trn trn -i rm", "-r ref.stm stm -h hyp.ctm ctm"):
        command = f"sctk sclite {files} -e utf-8 -o rsum stdout".split()
        table = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
        sentences, words, *_, errors, _ = map(int, re.findall(r"\d+", re.search(r"\| Sum .*", table)[0])[:8])
        assert sentences == 32 and errors / words == result["wer"] > 0 and len(set(re.findall(r"sim0\S+", table))) == 8
    assert "already exists" in cli("evaluate", "starter:depth", corpus / "test.csv", "--sclite", tmp_path).err
