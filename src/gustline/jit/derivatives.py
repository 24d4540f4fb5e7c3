"""Jacobians in few operations, by eliminating the vertices of an expression's graph.

CasADi sweeps a whole graph once for each direction. Where the graph narrows, as at a GP of one
airspeed, it is far cheaper to collapse that part first. Markowitz's rule finds such places: always
eliminate the vertex that costs the fewest products.
"""

import heapq
from collections import defaultdict
from functools import cache

import casadi as ca

Edges = defaultdict[int, dict[int, ca.SX]]


def jacobian(expression: ca.SX, variables: ca.SX) -> ca.SX:
    """∂expression/∂variables, for column vectors. The same as `casadi.jacobian`, and cheaper."""
    columns, rows = variables.numel(), expression.numel()
    parents, count = _graph(ca.densify(expression), variables)
    children: defaultdict[int, set[int]] = defaultdict(set)
    for vertex, edges in parents.items():
        for parent in edges:
            children[parent].add(vertex)

    def cost(vertex: int) -> int:
        fan_in, fan_out = len(parents[vertex]), len(children[vertex])
        return fan_in * fan_out - fan_in - fan_out

    waiting = set(range(columns + rows, count))
    queue = sorted((cost(vertex), vertex) for vertex in waiting)
    while queue:
        known_cost, vertex = heapq.heappop(queue)
        if vertex not in waiting or known_cost != cost(vertex):
            continue
        waiting.remove(vertex)
        for child in children[vertex]:
            edges = parents[child]
            outer = edges.pop(vertex)
            for parent, inner in parents[vertex].items():
                _accumulate(edges, parent, outer * inner)
                children[parent].add(child)
        for parent in parents[vertex]:
            children[parent].remove(vertex)
        for neighbour in waiting.intersection((*parents[vertex], *children[vertex])):
            heapq.heappush(queue, (cost(neighbour), neighbour))

    result = ca.SX(rows, columns)
    for row in range(rows):
        for column, slope in parents[columns + row].items():
            result[row, column] = slope
    return ca.sparsify(result)


def _accumulate(edges: dict[int, ca.SX], parent: int, slope: ca.SX) -> None:
    edges[parent] = edges[parent] + slope if parent in edges else slope


def _graph(expression: ca.SX, variables: ca.SX) -> tuple[Edges, int]:
    """Each vertex's slopes by its parents, and the count of vertices.

    The variables are the first vertices, and the expression's rows come next.
    """
    options = {"allow_free": True, "cse": True}
    function = ca.Function("graph", [variables], [expression], options)
    nodes = iter(ca.vertsplit(function.instructions_sx()))
    parents: Edges = defaultdict(dict)
    count = variables.numel() + expression.numel()
    vertices: dict[int, int | None] = {}  # of each slot of the tape; None for a constant
    for step in range(function.n_instructions()):
        opcode, sources = function.instruction_id(step), function.instruction_input(step)
        node, target = next(nodes), function.instruction_output(step)[-1]
        if opcode == ca.OP_OUTPUT:
            if (source := vertices[sources[0]]) is not None:
                parents[variables.numel() + target][source] = ca.SX(1)
        elif opcode == ca.OP_INPUT:
            vertices[target] = sources[1]
        elif opcode in (ca.OP_CONST, ca.OP_PARAMETER) or all(vertices[s] is None for s in sources):
            vertices[target] = None
        else:
            for slot, slope in zip(sources, _slopes(opcode, node), strict=True):
                if (parent := vertices[slot]) is not None:
                    _accumulate(parents[count], parent, slope)
            vertices[target], count = count, count + 1
    return parents, count


def _slopes(opcode: int, node: ca.SX) -> list[ca.SX]:
    operands = [node.dep(i) for i in range(node.n_dep())]
    if opcode == ca.OP_MUL:
        return operands[::-1]
    return _rule(opcode, len(operands)).call(operands)


@cache
def _rule(opcode: int, arity: int) -> ca.Function:
    operands = [ca.SX.sym("operand") for _ in range(arity)]
    result = (ca.SX.unary if arity == 1 else ca.SX.binary)(opcode, *operands)
    slopes = [ca.densify(ca.jacobian(result, operand)) for operand in operands]
    return ca.Function("rule", operands, slopes)
