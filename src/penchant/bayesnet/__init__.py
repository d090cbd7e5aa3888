"""Discrete Bayesian networks: structure, latent variables, EM and inference."""

from penchant.bayesnet.bif import to_bif
from penchant.bayesnet.em import Fit, fit_tables, log_likelihood
from penchant.bayesnet.exact import exact_posterior
from penchant.bayesnet.gibbs import Estimate, gibbs
from penchant.bayesnet.graph import Graph
from penchant.bayesnet.latent import insert_latent, semi_cliques, triangles
from penchant.bayesnet.network import Network
from penchant.bayesnet.query import Answer, query
from penchant.bayesnet.records import MISSING, Records
from penchant.bayesnet.structure import learn_structure

__all__ = [
    "MISSING",
    "Answer",
    "Estimate",
    "Fit",
    "Graph",
    "Network",
    "Records",
    "exact_posterior",
    "fit_tables",
    "gibbs",
    "insert_latent",
    "learn_structure",
    "log_likelihood",
    "query",
    "semi_cliques",
    "to_bif",
    "triangles",
]
