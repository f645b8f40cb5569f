"""The penalised problem: its certificate, the working-set loop, and the back ends that it drives."""
