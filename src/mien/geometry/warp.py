"""A one-to-one map of the unit square onto a rectangle, which enlarges the places where a signal has detail.

The energy is the signal stretch of Sander et al. 2002, raised to a power. It is minimised on a grid over the whole
square, not on a mesh. So charts that overlap keep their overlap, other charts never start to overlap, and empty space
shrinks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mien.arrays import Array, floats
from mien.runtime.jit import kernel

# More rounds and steps come closer to the minimum, and take longer.
_ROUNDS = 24  # the limit on how often the preconditioner is rebuilt
_STEPS = 10  # L-BFGS steps with each preconditioner

Energy = Callable[[Array], tuple[float, Array, Array]]


@dataclass(frozen=True, eq=False)
class Stretch:
    """A cost of `weight` × trace(J⁻ᵀ M J⁻¹)^`power` in each cell of an N×N grid, where the map's Jacobian is J."""

    weight: Array  # (N, N), by rows of y
    metric: Array  # (N, N, 3) M's xx, xy and yy
    power: float


def grid_matrix(points: Array, cells: int) -> sparse.csr_array:
    """The matrix that blends a grid's nodes, taken by rows, bilinearly at (P, 2) points of the unit square."""
    low = np.clip(np.floor(points * cells), 0, cells - 1).astype(int)
    (s, t), first = (points * cells - low).T, low[:, 1] * (cells + 1) + low[:, 0]
    shares = np.c_[(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t].ravel()
    nodes = (first[:, None] + np.array([0, 1, cells + 1, cells + 2])).ravel()
    return sparse.csr_array((shares, nodes, 4 * np.arange(len(points) + 1)), (len(points), (cells + 1) ** 2))


def warp(costs: list[Stretch], stiffness: sparse.csr_array, extent: Array) -> Array:
    """Return the ((N + 1)², 2) positions of the grid's nodes in a rectangle of size `extent`.

    Nodes on a side of the rectangle only slide along it. The `stiffness` K adds the cost xᵀKx for each axis. At least
    one of the `costs` must have a positive weight in every cell.
    """
    cells = len(costs[0].weight)
    places = np.indices((cells + 1, cells + 1))[::-1].reshape(2, -1).T
    free, nodes = (places > 0) & (places < cells), floats(places * extent / cells)

    def energy(nodes: Array) -> tuple[float, Array, Array]:
        slope, springs = 2 * (stiffness @ nodes), np.zeros((len(nodes), 2))
        total = float((nodes * slope).sum() / 2)
        for cost in costs:
            total += _add_stretch(nodes, floats(cost.weight), floats(cost.metric), float(cost.power), slope, springs)
        return total, slope * free, springs

    last = np.inf
    for _ in range(_ROUNDS):
        value, _, springs = energy(nodes)
        if value > 0.998 * last:
            break
        nodes, last = _descend(energy, nodes, _preconditioner(springs, stiffness, free, cells + 1)), value
    return nodes


def _preconditioner(springs: Array, stiffness: sparse.csr_array, free: Array, width: int) -> Callable[[Array], Array]:
    """A solver for a Laplacian whose edge weights approximate the energy's second derivatives."""
    links = sparse.diags_array([springs[:-1, 0], springs[:-width, 1]], offsets=[1, width])
    links = links + links.T
    matrix = (sparse.diags_array(links.sum(axis=1)) - links + 2 * stiffness).tocsr()
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    factors = [splu(matrix[own][:, own].tocsc(), **options) for own in free.T]

    def solve(slope: Array) -> Array:
        result = np.zeros(slope.shape)
        for axis, factor in enumerate(factors):
            result[free[:, axis], axis] = factor.solve(slope[free[:, axis], axis])
        return result

    return solve


def _descend(energy: Energy, nodes: Array, solve: Callable[[Array], Array]) -> Array:
    """Run L-BFGS. SciPy's version takes no preconditioner, and cannot recover from the infinite cost of a fold."""
    history: list[tuple[Array, Array, float]] = []
    value, slope, _ = energy(nodes)
    for _ in range(_STEPS):
        move, shares = -slope, []
        for step, change, product in reversed(history):
            shares.append((step * move).sum() / product)
            move = move - shares[-1] * change
        move = solve(move)
        for (step, change, product), share in zip(history, reversed(shares), strict=True):
            move = move + (share - (change * move).sum() / product) * step
        for _ in range(20):
            reached, new_slope, _ = energy(nodes + move)
            if reached <= value + 0.1 * (slope * move).sum():
                break
            move = move / 2
        else:
            break
        if (product := (move * (new_slope - slope)).sum()) > 0:
            history.append((move, new_slope - slope, product))
        nodes, value, slope = nodes + move, reached, new_slope
    return nodes


@kernel
def _add_stretch(nodes: Array, weight: Array, metric: Array, power: float, slope: Array, springs: Array) -> float:
    """Return the cost, evaluated at the four corners of each cell. A cell is folded only if a corner is.

    The gradient is added to `slope`. The stiffness towards each node's right and lower neighbours is added to
    `springs`.
    """
    cells, total = len(weight), 0.0
    for j in range(cells):
        for i in range(cells):
            xx, xy, yy = metric[j, i, 0], metric[j, i, 1], metric[j, i, 2]
            for k in range(4 if weight[j, i] > 0 else 0):
                left, top = (j + k // 2) * (cells + 1) + i, j * (cells + 1) + i + k % 2
                right, bottom = left + 1, top + cells + 1
                ax, ay = nodes[right, 0] - nodes[left, 0], nodes[right, 1] - nodes[left, 1]
                bx, by = nodes[bottom, 0] - nodes[top, 0], nodes[bottom, 1] - nodes[top, 1]
                area, aa, bb = ax * by - ay * bx, ax * ax + ay * ay, bx * bx + by * by
                if not area > 0:
                    return np.inf
                form = xx * bb - 2 * xy * (ax * bx + ay * by) + yy * aa
                cost = weight[j, i] / 4 * (form / (area * cells) ** 2) ** power
                total += cost
                f, g = 2 * power * cost / form, 2 * power * cost / area
                for axis, a, b, turn_a, turn_b in ((0, ax, bx, by, -ay), (1, ay, by, -bx, ax)):
                    along, down = f * (yy * a - xy * b) - g * turn_a, f * (xx * b - xy * a) - g * turn_b
                    slope[right, axis] += along
                    slope[left, axis] -= along
                    slope[bottom, axis] += down
                    slope[top, axis] -= down
                springs[left, 0] += g * bb / area * (0.5 + power)
                springs[top, 1] += g * aa / area * (0.5 + power)
    return total
