"""The paper's equations, node by node. Shares no code with the package."""

import torch


def run(weights, graph, aggregation):
    """Return the list of node states and the output, for tensors named as in ``weights_``."""
    w, dtype = weights, weights["f_out"].dtype
    labels = torch.tensor(graph.node_labels, dtype=dtype)
    edge_labels = torch.tensor(graph.edge_labels, dtype=dtype)
    below = [[] for _ in labels]
    for edge, (parent, child) in enumerate(graph.edges.tolist()):
        below[parent].append((edge, child))
    states = {}

    def phi(state, label):
        hidden = torch.sigmoid(state @ w["phi_state"] + label @ w["phi_edge"] + w["phi_edge_bias"])
        return hidden @ w["phi_out"] + w["phi_out_bias"]

    def state_of(node):
        if node not in states:
            total = torch.zeros(len(w["f_children"]), dtype=dtype)
            for edge, child in below[node]:
                total = total + phi(state_of(child), edge_labels[edge])
            if aggregation == "mean" and below[node]:
                total = total / len(below[node])
            inputs = total @ w["f_children"] + labels[node] @ w["f_label"] + w["f_label_bias"]
            states[node] = torch.tanh(inputs) @ w["f_out"] + w["f_out_bias"]
        return states[node]

    roots = set(range(len(labels))) - set(graph.edges[:, 1].tolist())
    top = sum(map(state_of, roots)) / len(roots)
    output = torch.sigmoid(top @ w["g_hidden"] + w["g_hidden_bias"]) @ w["g_out"] + w["g_out_bias"]
    return [states[node] for node in range(len(labels))], output
