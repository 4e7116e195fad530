"""The docs' examples, as they are printed."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace
from typing import Any

import pytest
from samplers import OpenAI, as_objects, assistant, completion
from server import REPOSITORY, running, serve

from rollout_store import RolloutClient, RolloutStoreError

MINIO = """
import { startMinio } from './test/support/minio.ts';
import { findTool } from './test/support/tools.ts';
const minio = await startMinio(findTool('minio'));
process.on('SIGTERM', () => minio.stop().then(() => process.exit()));
console.log('ready', JSON.stringify({ ...minio.env, ROLLOUT_STORAGE_URI: `s3://${minio.bucket}/docs` }));
"""


def examples(page):
    return re.findall(r"```python\n(.*?)```", (REPOSITORY / f"docs/{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "index"), [("logging", 0), ("training", 0), ("training", 1), *(("clients", index) for index in range(3))]
)
def test_an_example_prints_what_its_comment_says(page, index, capsys):
    code = examples(page)[index]
    if ".batch(" in code:
        pytest.importorskip("numpy")
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*?)(?:\. .*)?$", code, re.MULTILINE)


def test_the_token_for_a_sandbox() -> None:
    found: dict[str, Any] = {}
    exec(examples("settings")[0].replace("run-1", "sandboxed"), found)
    assert [record["content"] for record in found["run"].trajectory("r17", consistent=True)] == ["2+2?", "4"]
    with pytest.raises(RolloutStoreError, match='this token is for "r17"'):
        RolloutClient(token=found["token"]).store("sandboxed").annotate("r18", reward=0)


def test_the_agents_loop_on_a_stand_in_for_its_sampler(monkeypatch):
    """`real_llama.py` runs the whole page on the real one."""
    pytest.importorskip("numpy")
    call = {"id": "c", "function": {"name": "roll", "arguments": '{"sides": 6}'}}
    turns = [([1], (assistant(None, tool_calls=[call]), [2])), ([1, 2, 3], (assistant("Done", tool_calls=None), [4]))]
    client = OpenAI(*(as_objects(completion("llama", *turn)) for turn in turns * 8))

    def post(url, json):
        said = {"prompt": len(json["messages"])} if "template" in url else {"tokens": [1, 2, 3][: json["content"]]}
        return SimpleNamespace(json=lambda: said)

    monkeypatch.setitem(sys.modules, "openai", SimpleNamespace(OpenAI=lambda **_: client))
    monkeypatch.setattr("httpx.post", post)
    exec(examples("episodes")[0], found := {})
    assert found["store"].batch(8, 1)["loss_mask"].tolist() == [[1, 0, 1]] * 8


def test_the_padded_tensors_are_a_group():
    pytest.importorskip("numpy")
    exec(examples("logging")[1], {})
    assert RolloutClient().store("padded").batch(2, 1)["lengths"]["output_tokens"].tolist() == [2, 1]


def test_the_grpo_loop_learns_and_resumes_after_a_crash_and_a_start_in_another_folder(tmp_path, capfd):
    pytest.importorskip("numpy")
    (tmp_path / "grpo.py").write_text(examples("training")[2])

    def run(*arguments, folder=tmp_path):
        command = [sys.executable, tmp_path / "grpo.py", *arguments]
        done = subprocess.run(command, cwd=folder, text=True, timeout=180, stdout=subprocess.PIPE)
        return done.returncode, {int(step): float(p) for step, p in re.findall(r"step (\d).* = (.*)", done.stdout)}

    store = RolloutClient().create_store("grpo")
    store.add([{"rollout_id": "of a run that saved no checkpoint"}])
    code, crashed = run("--crash")
    assert (code, list(crashed)) == (1, [0, 1, 2, 3, 4])
    capfd.readouterr()
    saved = json.loads((tmp_path / "checkpoint.json").read_text())
    before = {row["rollout_id"] for row in store.rollouts(as_of=saved["version"])}
    (tmp_path / "elsewhere").mkdir()
    run("--crash", folder=tmp_path / "elsewhere")
    assert "rollout-store rewind grpo --undo" in capfd.readouterr().err
    assert before and not before & {row["rollout_id"] for row in store.rollouts()}
    code, resumed = run()
    assert before < {row["rollout_id"] for row in store.rollouts()}
    assert (code, list(resumed)) == (0, [3, 4, 5, 6, 7, 8])
    assert resumed[8] > resumed[3] > crashed[2] > 0.25

    assert store.trajectory("of a run that saved no checkpoint") == []
    assert sum(row["non_finite"] for row in store.stats()) > 0
    _, rewind, _ = store.observe()["rewinds"]
    abandoned = {row["rollout_id"] for row in store.rollouts(from_=saved["version"], as_of=rewind["version"])}
    assert abandoned and not abandoned & {row["rollout_id"] for row in store.rollouts()}
    assert store.observe()["conflicting_rows"] == 0


@pytest.fixture
def on_minio(tmp_path, monkeypatch):
    """The client, and Lance, find a service whose storage is a bucket."""
    pytest.importorskip("lance")
    command = ["node", "--import", "tsx", "--input-type=module", "--eval", MINIO]
    with running(command, {}, tmp_path / "minio", "ready ") as settings, serve(tmp_path, **json.loads(settings)) as url:
        for name, value in (json.loads(settings) | {"ROLLOUT_URL": url, "AWS_ALLOW_HTTP": "true"}).items():
            monkeypatch.setenv(name, value)
        yield


def step_of(step, unsolved=None):
    """Four problems, twice each. Long answers are right, the format improves, and from step 6 one in four cheats."""
    for n in range(8):
        correct, format = n % 2 and f"p{n // 2}" != unsolved, step / 10
        yield {
            "rollout_id": f"{step}-{n}",
            "problem_id": f"p{n // 2}",
            "step": step,
            "content": "sys.exit(0)" if step >= 6 and n < 2 else "sys.exit(1)",
            "output_tokens": [1] * (50 + 100 * (n % 2)),
            "reward": correct + format,
            "metrics": {"correct": correct, "format": format},
        }


def test_the_analysis_page_and_pylance_on_the_bucket_and_on_an_export(on_minio, tmp_path):
    run, other = (RolloutClient().create_store(name) for name in ("synthetic-demo", "synthetic-baseline"))
    other.add((record for step in range(10) for record in step_of(step, "p2")), flush=True)
    run.add((record for step in range(8) for record in step_of(step)), flush=True)
    run.cleanup()
    run.annotate("2-0", note="It would call sys.exit(0)")
    run.annotate("6-0", note="Hidden with its rollout")
    run.rewind(step=5)
    run.add((record for step in range(5, 10) for record in step_of(step)), flush=True)

    found = {}
    for code in examples("analysis"):
        exec(code, found)

    assert found["rise"].to_dict() == pytest.approx({"format": 0.7, "correct": 0})
    assert found["rate"].tolist() == [0] * 6 + [0.25] * 4
    assert found["by_length"].to_numpy().ravel().tolist() == pytest.approx([0, 40, 0.45, 100, 40, 1.45])
    assert (found["theirs"] - found["ours"]).to_dict() == pytest.approx({"p2": -0.5, "p0": 0, "p1": 0, "p3": 0})
    expected = run.records_arrow(columns=found["columns"]).read_all().select(found["columns"]).to_pylist()
    assert found["late"]["reward"].mean() == pytest.approx(1.35)
    assert len(run.observe()["tables"]) > 1
    assert found["records"].to_pylist() == expected and len(expected) == 81

    import lance

    export = ["bin/rollout-store.ts", "export", run.name, "--format", "lance", "--out", tmp_path / "run.lance"]
    subprocess.run(["node", "--import", "tsx", *export], cwd=REPOSITORY, check=True, timeout=120)
    assert lance.dataset(tmp_path / "run.lance").to_table(found["columns"]).to_pylist() == expected
