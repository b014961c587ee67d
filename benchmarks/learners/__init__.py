"""ClassifierSurvival and TorchSurvival against a simulated truth, our own network and pycox."""
