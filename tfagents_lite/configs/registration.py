"""The toolkit's own environments, under Gymnasium's namespace `tfagents_lite`."""

import gymnasium as gym

NAMESPACE = "tfagents_lite"

# For each id, what makes it and what makes its compiled twin. The two take the same arguments.
_OWN = {
    "RandomLake-v0": ("applications.lake.environment:make_lake", "applications.lake.twin:LakeTwin"),
    "SparseCartPole-v0": (
        "applications.cart_pole.environment:make_sparse_cart_pole",
        "applications.cart_pole.twin:SparseCartPole",
    ),
    "District-v0": ("applications.energy.environment:make_district", None),
    "BranchFocus-v0": (
        "applications.focus.environment:make_focusing",
        "applications.focus.environment:make_twin",
    ),
    "ThrowingArm-v0": (
        "applications.throwing.environment:make_arm",
        "applications.throwing.twin:ArmTwin",
    ),
}
OWN_TWINS = {
    f"{NAMESPACE}.{entry}": twin and f"{NAMESPACE}.{twin}" for entry, twin in _OWN.values()
}


def register() -> None:
    for name, (entry, _) in _OWN.items():
        if f"{NAMESPACE}/{name}" not in gym.registry:
            gym.register(f"{NAMESPACE}/{name}", f"{NAMESPACE}.{entry}")
