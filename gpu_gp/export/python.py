"""A Python module that needs only NumPy."""

from gpu_gp.export.signals import wire
from gpu_gp.export.stored import StoredModel


def render(model: StoredModel) -> list[str]:
    circuit = model.circuit
    gates, roots = wire(
        circuit, ["false", "true", *(f"x[{i}]" for i in range(len(circuit.inputs)))]
    )
    columns = [
        f"np.where({root}, {true!a}, {false!a})"
        for root, (false, true) in zip(roots, model.values, strict=True)
    ]
    is_mixed = len({type(false) for false, _ in model.values}) > 1
    several = f"np.array([{', '.join(columns)}]{', dtype=object' * is_mixed}).T"
    return [
        '"""A Boolean model, exported by gpu-gp."""',
        "",
        "import numpy as np",
        "",
        f"INPUTS = {list(circuit.inputs)!a}",
        f"OUTPUTS = {list(circuit.outputs)!a}",
        "",
        "",
        "def predict(X):",
        '    """X has a row for each case, and a column of 0 or 1 for each of INPUTS."""',
        "    X = np.asarray(X)",
        "    if X.ndim != 2 or X.shape[1] != len(INPUTS) or not ((X == 0) | (X == 1)).all():",
        '        raise ValueError(f"X must have {len(INPUTS)} columns of 0 or 1")',
        "    x = np.ascontiguousarray(X.T == 1)",
        "    false, true = np.zeros(len(X), bool), np.ones(len(X), bool)",
        *(f"    {gate.name} = {gate.formula}" for gate in gates),
        f"    return {columns[0] if len(columns) == 1 else several}",
    ]
