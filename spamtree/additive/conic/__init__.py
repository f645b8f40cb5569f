"""The penalised problem as a cone program in cvxpy: the conic back ends and the modelling layer."""
