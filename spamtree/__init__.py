"""Sparse additive models, dyadic regression trees and copula graphs that tune themselves."""
