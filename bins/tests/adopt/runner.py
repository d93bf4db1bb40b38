"""Runs a workflow file here, as far as the tests need: `run:` steps for real, GitHub's own actions
as copies to and from a store folder, and our action from its action.yml.

usage: runner.py WORKFLOW CONTEXT.json STORE

The context holds `github`, `inputs`, `vars` and `secrets`, `origin`, the repository to check out,
and `env`, which stands for a maintainer's edits to the workflow's variables.
It prints one line of JSON: each job's result. Only the first entry of a matrix runs, unless
the context says `"whole_matrix": true`.
"""

import glob
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ACTION = Path(__file__).resolve().parents[3] / "scripts/action"
TOKEN = re.compile(r"'(?:[^']|'')*'|[A-Za-z_][\w.-]*|&&|\|\||!=|!")
EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.S)


def evaluate(expression, context):
    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return "" if value is None else value

    def translate(match):
        word = match.group()
        if word.startswith("'"):
            return repr(word[1:-1].replace("''", "'"))
        known = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!=", "true": "True", "false": "False"}
        return known.get(word) or (word if word in functions else f"look_up({word!r})")

    functions = {
        "always": lambda: True,
        "cancelled": lambda: False,
        "failure": lambda: context["failed"],
        "fromJSON": json.loads,
        "format": str.format,
    }
    return eval(TOKEN.sub(translate, expression).strip(), {"look_up": look_up, **functions})


def expand(value, context):
    if not isinstance(value, str):
        return value
    if whole := re.fullmatch(r"\$\{\{((?:(?!\}\}).)*)\}\}", value, re.S):
        return evaluate(whole.group(1), context)
    return EXPRESSION.sub(lambda match: text(evaluate(match.group(1), context)), value)


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


def expand_all(table, context):
    return {name: text(expand(value, context)) for name, value in (table or {}).items()}


def is_wanted(item, context):
    condition = EXPRESSION.sub(r"\1", item.get("if", "true"))
    looks_at_status = re.search(r"(always|failure|cancelled)\(", condition)
    return (looks_at_status or not context["failed"]) and evaluate(condition, context)


def read_assignments(path):
    values, lines = {}, iter(path.read_text().splitlines())
    for line in lines:
        if heredoc := re.fullmatch(r"([^=]+)<<(.+)", line):
            values[heredoc.group(1)] = "\n".join(itertools.takewhile(heredoc.group(2).__ne__, lines))
        else:
            name, value = line.split("=", 1)
            values[name] = value
    return values


class Job:
    def __init__(self, store, context):
        self.store, self.path = store, os.environ["PATH"]
        self.folder = Path(tempfile.mkdtemp(prefix="job-", dir=store))
        self.workspace = self.folder / "workspace"
        self.workspace.mkdir()
        (self.folder / "event.json").write_text(json.dumps(context["github"].get("event", {})))
        github = {**context["github"], "workspace": str(self.workspace), "event_path": str(self.folder / "event.json")}
        self.context = {**context, "github": github, "env": {}, "steps": {}, "runner": {"temp": str(self.folder)}}

    def run_steps(self, steps, context, env):
        for step in steps:
            if not is_wanted(step, context):
                continue
            print(f"--- {step.get('name') or step.get('uses') or step['run']}", file=sys.stderr, flush=True)
            step_env = {**env, **expand_all(step.get("env"), context)}
            passed, outputs = (self.run if "run" in step else self.use)(step, context, step_env)
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": "success" if passed else "failure"}
            context["failed"] |= not passed

    def run(self, step, context, env):
        assert "${{" not in step["run"], "inputs must reach the shell through the environment"
        files = {f"GITHUB_{name}": self.folder / name for name in ("OUTPUT", "ENV", "PATH")}
        for file in files.values():
            file.write_text("")
        github = {f"GITHUB_{name.upper()}": text(value) for name, value in context["github"].items()}
        del github["GITHUB_TOKEN"]
        runner = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": self.store / "summary.md", "PATH": self.path}
        runner |= {"RUNNER_TEMP": self.folder, "RUNNER_NAME": "runner-1"}
        status = subprocess.call(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace / expand(step.get("working-directory", context["working_directory"]), context),
            env={**os.environ, **github, **runner, **files, **context["env"], **env},
            stdout=sys.stderr,
        )
        context["env"].update(read_assignments(files["GITHUB_ENV"]))
        for folder in files["GITHUB_PATH"].read_text().splitlines():
            self.path = f"{folder}:{self.path}"
        return status == 0, read_assignments(files["GITHUB_OUTPUT"])

    def use(self, step, context, env):
        (name, ref), inputs = step["uses"].split("@"), expand_all(step.get("with"), context)
        if name.endswith("/scripts/action"):
            action = {"action_repository": name.removesuffix("/scripts/action"), "action_ref": ref}
            return self.our_action(inputs, {**context, "github": context["github"] | action}, env)
        return getattr(self, re.sub("[/-]", "_", name))(inputs) is not False, {}

    def our_action(self, inputs, outer, env):
        action = yaml.safe_load((ACTION / "action.yml").read_text())
        assert set(inputs) <= set(action["inputs"]), f"unknown inputs in {list(inputs)}"
        defaults = expand_all({name: entry.get("default", "") for name, entry in action["inputs"].items()}, outer)
        context = {**outer, "inputs": defaults | inputs, "steps": {}, "failed": False, "working_directory": "."}
        context["github"] = {**outer["github"], "action_path": str(ACTION)}
        self.run_steps(action["runs"]["steps"], context, env)
        outputs = expand_all({name: entry["value"] for name, entry in action["outputs"].items()}, context)
        return not context["failed"], outputs

    def git(self, *arguments):
        subprocess.check_call(["git", "-c", "advice.detachedHead=false", *arguments], cwd=self.workspace)

    def actions_checkout(self, inputs):
        depth = inputs.get("fetch-depth", "1")
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("remote", "add", "origin", f"file://{self.context['origin']}")
        self.git(
            "fetch", "--quiet", *(["--depth", depth] if depth != "0" else []), "origin", self.context["github"]["sha"]
        )
        self.git("checkout", "--quiet", "FETCH_HEAD")

    def cache_entry(self, inputs):
        # As on GitHub, the paths are part of an entry's identity.
        return self.store / "caches" / re.sub(r"\W", "_", f"{inputs['key']} {inputs['path']}")

    def actions_cache_save(self, inputs):
        self.cache_entry(inputs).parent.mkdir(exist_ok=True)
        shutil.copy(self.workspace / inputs["path"], self.cache_entry(inputs))

    def actions_cache_restore(self, inputs):
        if self.cache_entry(inputs).exists():
            (self.workspace / inputs["path"]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.cache_entry(inputs), self.workspace / inputs["path"])

    def actions_upload_artifact(self, inputs):
        patterns = [str(self.workspace / pattern) for pattern in inputs["path"].splitlines()]
        matches = [Path(match) for pattern in patterns for match in glob.glob(pattern, recursive=True)]
        if not matches:
            return inputs.get("if-no-files-found") != "error"
        top = Path(os.path.commonpath(patterns).split("*")[0])
        top = top if top.is_dir() else top.parent
        for file in (file for match in matches for file in (match, *match.rglob("*")) if file.is_file()):
            is_hidden = any(part.startswith(".") for part in file.relative_to(self.workspace).parts)
            if not is_hidden or inputs.get("include-hidden-files") == "true":
                copy = self.store / "artifacts" / inputs["name"] / file.relative_to(top)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)

    def actions_download_artifact(self, inputs):
        artifacts = list(self.store.glob(f"artifacts/{inputs.get('name') or inputs['pattern']}"))
        for artifact in artifacts:
            folder = self.workspace / inputs.get("path", ".") / ("" if "name" in inputs else artifact.name)
            shutil.copytree(artifact, folder, dirs_exist_ok=True)
        return bool(artifacts) or "pattern" in inputs


def main():
    workflow = yaml.safe_load(Path(sys.argv[1]).read_text())
    given, store = json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3]).resolve()
    store.mkdir(exist_ok=True)
    finished = {}
    for name, spec in workflow["jobs"].items():
        needs = spec.get("needs")
        context = {**given, "needs": finished, "failed": bool(needs) and finished[needs]["result"] != "success"}
        finished[name] = {"result": "skipped"}
        if not is_wanted(spec, context):
            continue
        axes = {key: expand(values, context) for key, values in spec.get("strategy", {}).get("matrix", {}).items()}
        entries = [dict(zip(axes, values)) for values in itertools.product(*axes.values())]
        finished[name] = {"result": "success"}
        for entry in entries if given.get("whole_matrix") else entries[:1]:
            job = Job(store, {**context, "matrix": entry, "failed": False})
            job.context["working_directory"] = spec.get("defaults", {}).get("run", {}).get("working-directory", ".")
            for table in (workflow.get("env"), given.get("env"), spec.get("env")):
                job.context["env"].update(expand_all(table, job.context))
            job.run_steps(spec["steps"], job.context, {})
            finished[name]["outputs"] = expand_all(spec.get("outputs"), job.context)
            if job.context["failed"]:
                finished[name]["result"] = "failure"
    print(json.dumps({name: job["result"] for name, job in finished.items()}))


main()
