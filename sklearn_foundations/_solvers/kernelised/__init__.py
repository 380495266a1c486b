"""The linear learners under a kernel, on its matrix: f = Σ βᵢ K(xᵢ, ·) + b."""
