"""Searches, comparisons, stacks and resamples on workers give the results of a serial run."""

import json

import pytest

THREADS = """
def threads():
    import threadpoolctl, torch
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return max(torch.get_num_threads(), *pools)
"""

WORK = """
import json, joblib
from sklearn.model_selection import GridSearchCV
from sksurv.datasets import load_gbsg2
from skinterp import *
from skinterp.model_selection import SurvivalKFold, optimism

X, y = load_gbsg2()
network = NeuralDiscreteSurvival(n_estimators=2, max_epochs=5)
model = InterpolatedSurvival(tabular_pipeline(network), random_state=0)

def work(n_jobs):
    grid = {"method": ["step_fwd", "pwe"], "n_anchors": [3, 9]}
    search = GridSearchCV(model, grid, cv=SurvivalKFold(3), n_jobs=n_jobs).fit(X, y)
    result = compare({"network": model}, X, y, cv=3, n_jobs=n_jobs, random_state=0)
    cox, parallel = tabular_pipeline(RidgeCox(1)), {"n_jobs": n_jobs, "random_state": 0}
    members = [("network", network), ("forest", SurvivalForest(5)), ("cox", RidgeCox(1))]
    stack = tabular_pipeline(StackedSurvival(members, cv=2, **parallel)).fit(X, y)
    resampled = BootstrappedSurvival(cox, n_resamples=4, **parallel).fit(X, y)
    return [
        *search.cv_results_["mean_test_score"],
        *result.scores["ibs"],
        *stack.predict(X[:2]),
        *resampled.predict_interval(X[:2], 1000, level=0.5)[0].ravel(),
        *optimism(cox, X, y, n_resamples=4, **parallel)["corrected"][:2],
    ]
"""

ON_DASK = """
from distributed import Client, LocalCluster
from sksurv.linear_model import CoxPHSurvivalAnalysis

def unconverged(n_jobs):
    models = {"ours": RidgeCox(1, max_iter=1), "theirs": CoxPHSurvivalAnalysis(n_iter=1)}
    models = {name: tabular_pipeline(model) for name, model in models.items()}
    return compare(models, X, y, cv=2, baselines=False, n_jobs=n_jobs, random_state=0).fit_warnings

cluster = LocalCluster(
    n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
)
with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
    results = work(-1)
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    counts = list(client.run(threads).values())
    heard = unconverged(-1)
print(json.dumps([results, work(None), list(done.values()), counts, heard, unconverged(None)]))
"""


@pytest.fixture(autouse=True)
def users_environment(monkeypatch):
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(variable)


def test_a_two_worker_dask_cluster(run_python):
    pytest.importorskip("distributed")
    results, serial, tasks_done, threads, *heard = json.loads(run_python(THREADS + WORK + ON_DASK))
    assert len(results) == 14
    assert results == pytest.approx(serial, abs=1e-9)
    assert min(tasks_done) > 0
    assert threads == [1, 1]
    assert heard[0] == heard[1]
    assert ["converge" in text for text in heard[0]] == [True, True]


def test_joblibs_own_workers_share_the_cores(run_python):
    code = """
def fit_and_count():
    model.fit(X, y)
    return threads()

counts = joblib.Parallel(2)(joblib.delayed(fit_and_count)() for _ in range(2))
print(max(counts), joblib.cpu_count())
"""
    threads, cores = map(int, run_python(THREADS + WORK + code).split())
    assert threads <= max(1, cores // 2)
