"""The Kubernetes and Compose recipes, which are validated but not run."""

import copy
import json
import os
import shlex
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import jsonschema
import pytest
import yaml
from hosts import require

from dmlsbm.command import main

DEPLOY = Path(__file__).parents[1] / "deploy"
CRD = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"


def manifests(name):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()))


def strict(schema):
    """Kubernetes would silently drop a misspelt field."""
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        strict(inner)
    if "properties" in schema:
        schema["additionalProperties"] = False
    if schema.get("x-kubernetes-int-or-string") or schema.get("format") == "int-or-string":
        schema["type"] = ["integer", "string"]
    return schema


@pytest.fixture(scope="module")
def job_schema():
    crd = yaml.safe_load(distribution("dask-kubernetes").locate_file(CRD).read_text())
    (job,), (version,) = manifests("job.yaml"), crd["spec"]["versions"]
    assert job["apiVersion"] == f"{crd['spec']['group']}/{version['name']}"
    assert job["kind"] == crd["spec"]["names"]["kind"]
    return strict(version["schema"]["openAPIV3Schema"]["properties"]["spec"])


def test_the_job_fits_the_operators_definition(job_schema):
    (job,) = manifests("job.yaml")
    jsonschema.validate(job["spec"], job_schema)
    misspelt = copy.deepcopy(job["spec"])
    misspelt["cluster"]["spec"]["worker"]["spec"]["containers"][0]["argz"] = []
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(misspelt, job_schema)


def test_the_nightly_pod_is_valid_and_may_submit_the_job(job_schema):
    schedule, account, role, binding = manifests("nightly.yaml")
    pod = schedule["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    jsonschema.validate(pod, job_schema["properties"]["job"]["properties"]["spec"])
    assert (
        pod["serviceAccountName"] == binding["subjects"][0]["name"] == account["metadata"]["name"]
    )
    assert binding["roleRef"]["name"] == role["metadata"]["name"]


def test_the_jobs_commands_are_ones_that_we_take():
    runner = manifests("job.yaml")[0]["spec"]["job"]["spec"]
    for container in runner["initContainers"] + runner["containers"]:
        _, _, verb, *words = shlex.split(container["args"][-1])
        context = main.commands[verb].make_context(verb, words)
        assert context.params["running"]["scheduler"] == "tcp://dmlsbm-scheduler:8786"


def test_only_the_jobs_pods_and_the_operator_reach_the_scheduler():
    (job,), (namespace, policy) = manifests("job.yaml"), manifests("namespace.yaml")
    assert job["spec"]["cluster"]["spec"]["scheduler"]["service"]["type"] == "ClusterIP"
    assert job["metadata"]["namespace"] == policy["metadata"]["namespace"]
    assert job["metadata"]["namespace"] == namespace["metadata"]["name"]
    ((pods, operator),) = (rule["from"] for rule in policy["spec"]["ingress"])
    assert pods["podSelector"]["matchLabels"] == {"dask.org/cluster-name": job["metadata"]["name"]}
    assert operator["namespaceSelector"]["matchLabels"] and policy["spec"]["podSelector"] == {}


@pytest.mark.system
def test_compose_is_valid_publishes_nothing_and_is_not_root(tmp_path):
    require("docker-compose")
    words = "docker-compose", "--profile", "job", "config", "--format", "json"
    environment = {**os.environ, "DMLSBM_DATA": str(tmp_path)}
    found = subprocess.check_output(words, cwd=DEPLOY / "docker", env=environment)
    services = json.loads(found)["services"]
    assert set(services) == {"scheduler", "worker", "job"}
    for service in services.values():
        assert not {"ports", "network_mode"} & set(service) and service["user"] == "1000:1000"
    build = services["scheduler"]["build"]
    assert "\nUSER 1000\n" in Path(build["context"], build["dockerfile"]).read_text()
