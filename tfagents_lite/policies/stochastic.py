"""The policy of agents whose actions are drawn from a distribution."""

from tfagents_lite.configs.actors import ActorConfig
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.distributions import stochastic_head
from tfagents_lite.policies.policy import Policy
from tfagents_lite.policies.recurrent import RecurrentPolicy


def stochastic_policy(networks: NetworkBuilder, config: ActorConfig) -> Policy:
    """A distribution of actions, from a GRU if the settings ask for one."""
    encoder = networks.encoder
    head = stochastic_head(encoder.spaces, config.initial_std)
    if not config.recurrent:
        return Policy(encoder, networks.actor(head.size, output_gain=0.01), head)
    network, context = networks.recurrent_actor(head.size, output_gain=0.01)
    policy = RecurrentPolicy(encoder, network, head, context)
    if context is not None and config.encoder_is_frozen:
        context.trainable = False
    return policy
