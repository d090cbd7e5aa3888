"""From imputed ratings to the preference network and its answers."""

from pathlib import Path

from penchant import preference
from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.preference import Candidates, Fitted, Imputation, Structure, Training
from penchant.schemas.settings import Settings
from penchant.tasks.stage import load_dataset, saved, stage


@stage("impute")
def impute(events: Path, bmf: Path | None, aspects: Path, als: Path, settings: Settings) -> Path:
    dataset = load_dataset(events)
    needs = preference.needs(dataset)

    def make() -> Imputation:
        return preference.impute(
            dataset,
            BiasedMF.load(bmf) if bmf else None,
            AspectModel.load(aspects) if needs.aspects else None,
            ImplicitALS.load(als) if needs.als else None,
            settings.network,
            settings.seed,
        )

    inputs = [events, bmf, needs.aspects and aspects, needs.als and als, settings.network]
    return saved(settings, "imputation", inputs, make)


@stage("learn structure")
def learn_structure(imputed: Path, settings: Settings) -> Path:
    def make() -> Structure:
        return preference.learn_edges(Training.load(imputed), settings.network)

    return saved(settings, "structure", [imputed], make)


@stage("insert latent")
def insert_latent(imputed: Path, structure: Path, settings: Settings) -> Path:
    def make() -> Candidates:
        training, edges = Training.load(imputed), Structure.load(structure)
        return preference.insert_preference(training, edges, settings.network)

    return saved(settings, "candidates", [structure], make)


@stage("fit CPTs")
def fit_cpts(imputed: Path, candidates: Path, settings: Settings) -> Path:
    def make() -> Fitted:
        return preference.fit_candidates(Training.load(imputed), Candidates.load(candidates))

    return saved(settings, "cpts", [candidates], make)


@stage("infer")
def infer(imputed: Path, cpts: Path, settings: Settings) -> Path:
    def make() -> preference.PreferenceModel:
        imputation, network = Imputation.load(imputed), Fitted.load(cpts)
        return preference.infer(imputation, network, settings.network, settings.seed)

    return saved(settings, "preferences", [cpts], make)
