"""Tune HAC with Optuna, which prunes trials that fall behind: python docs/examples/tune.py"""

import optuna

import hac


def objective(trial, task="pendulum", steps=20_000, evaluate_every=2500):
    def report(row):
        trial.report(row["mean_return"], row["steps"])
        if trial.should_prune():
            raise optuna.TrialPruned  # hac saves the run, and lets this through

    run = hac.train(
        task,
        out=f"models/tune/{trial.number}",
        retrain=True,
        steps=steps,
        evaluate_every=evaluate_every,
        noise=trial.suggest_float("noise", 0.02, 0.5, log=True),
        horizon=trial.suggest_int("horizon", 5, 30),
        on_evaluation=report,
    )
    return hac.test(run)["mean_return"]  # fresh episodes: the best evaluation is partly luck


if __name__ == "__main__":
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(3))
    study.optimize(objective, n_trials=12)
    print(study.best_params)
