"""Build an agent's networks from its settings, and around the user's own Keras models."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from tfagents_lite.configs.actors import ActorConfig
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.pixels import GRID_CNNS
from tfagents_lite.core import seeds
from tfagents_lite.core.kinds import is_image
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.errors import InputError
from tfagents_lite.networks import boards, grids, picks, sets
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.mlp import DenseLayers
from tfagents_lite.networks.own import inputs
from tfagents_lite.networks.own.calling import ModelCaller, Observed
from tfagents_lite.networks.own.inputs import joined
from tfagents_lite.networks.own.models import OwnModels
from tfagents_lite.networks.pixels import cnn_for, convolve
from tfagents_lite.networks.recurrent import convolve_context, gru_step


class NetworkBuilder:
    """Makes models that take the encoder's output. The run's seed seeds every initialiser.

    It is used as a context. In there, new layers are float32 whatever Keras's defaults are, and
    the user's models count as unfrozen.
    """

    def __init__(self, spaces: Spaces, config: Config, own: OwnModels):
        self._spaces, self._config, self._own = spaces, config, own
        self._seeds = (seeds.derive(config.seed, "weights", n) for n in itertools.count())
        self._layer_norm = config.layer_norm
        self.layers = DenseLayers(config, self._seeds, self._layer_norm)
        self._dense = self.layers.dense
        self._caller = ModelCaller(spaces, own, self.layers, self._seeds, config.seed)

    def __enter__(self) -> "NetworkBuilder":
        own = self._own
        given = [model for model in own[:3] if model is not None]
        raw = own.rules > 1 and any(map(inputs.may_take_raw, given))
        if raw and self._spaces.stack > 1:
            raise InputError("frame_stack gives encoded floats, and your model takes integers.")
        self._caller.open()
        kind = inputs.EncoderWithRaw if raw else ObservationEncoder
        self.encoder = kind.of(self._spaces, self._config)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._caller.close(failed=failure is not None)

    def actor(self, size: int, output_gain: float = 1.0, more: Sequence[int] = ()) -> keras.Model:
        """The network that chooses actions: the user's if there is one, with `size` outputs.

        A linear layer is added to the user's model unless it ends in one of that width. Vectors
        of `more` widths follow the encoder's outputs, as inputs of our own hidden layers.
        """
        observed, network = self._observed(more), self._own.network
        if self._spaces.picks and network is None and observed.torso is None:
            outputs = self._picking(observed, size, output_gain)
        elif network is None:
            outputs = self._dense(self._hidden(observed), size, gain=output_gain)
        else:
            given = (self._caller.whole(network, observed),)
            outputs = self._caller.completed("network", network, given, size, output_gain)
        return keras.Model(observed.inputs, outputs, name="actor")

    def on_board(self, runs: int, depth: int) -> keras.Model | None:
        """An actor of `depth` convolutions, if the actions are the cells of a board.

        It gives `runs` numbers for each action: the first of all the actions, then the second.
        """
        given, actions = self._inputs(), self._spaces.choices[0]
        is_ours = self._own.network is None and self._own.torso is None and not self._config.cnn
        board = next((x for x in given if boards.has_cell_for_each(x, actions)), None)
        if board is None or not (depth and is_ours):
            return None
        others = [x for x in given if x is not board]
        features = boards.convolved(board, others, depth, self._dense, self._seeds)
        return keras.Model(given, boards.scores(features, actions, runs, self._dense), name="actor")

    def dueling(self, actions: int, each: int = 1) -> keras.Model:
        """Action values as a state's value plus advantages of mean zero (Wang et al., 2016).

        An action has `each` outputs, which lie together.
        """
        if self._spaces.picks:  # it has such a value anyway
            return self.actor(actions * each)
        observed = self._observed()
        features = self._hidden(observed) if self._own.network is None else self._network(observed)
        return keras.Model(observed.inputs, self._duelled(features, actions, each), name="dueling")

    def recurrent_values(self, actions: int, each: int, units: int, dueling: bool) -> keras.Model:
        """Action values and the next state, from a GRU that follows the hidden layers."""
        observed, state = self._observed(), keras.Input((units,))
        features = self._hidden(observed) if self._own.network is None else self._network(observed)
        following = self._remembered(features, state)
        both = joined([features, following])  # what is in sight need not pass the GRU
        values = (
            self._duelled(both, actions, each) if dueling else self._dense(both, actions * each)
        )
        return keras.Model([*observed.inputs, state], [values, following], name="actor")

    def recurrent_actor(self, size: int, output_gain: float) -> tuple[keras.Model, Any]:
        """A GRU and a linear layer, and the model that gives its first state, if any does."""
        config, names = self._config, list(self._spaces.leaves)
        assert isinstance(config, ActorConfig)
        for name in config.context:
            if name not in names:
                raise InputError(f"context must name entries among {', '.join(names)}, got {name}.")
        observed, state = self._observed(), keras.Input((config.recurrent_units,))
        if self._own.network is not None:
            features = self._network(observed)
        elif observed.torso is not None:
            features = joined([observed.torso])
        else:
            every = self._named(observed.inputs)
            seen = {name: x for name, x in every.items() if name not in config.context}
            features = joined(self._convolved(seen or every))
        following = self._remembered(features, state)
        outputs = [self._dense(following, size, gain=output_gain), following]
        actor = keras.Model([*observed.inputs, state], outputs, name="actor")
        return actor, self._context_encoder(config) if config.context else None

    def critic(self, state_size: int = 0) -> keras.Model:
        """A state's value, [B, 1]. A recurrent actor's state may follow the encoder's outputs."""
        observed, state = self._observed(), [keras.Input((state_size,))] if state_size else []
        return keras.Model(observed.inputs + state, self._value(observed, *state), name="critic")

    def memory(self, units: int) -> keras.Model:
        """A GRU's next state, from the encoder's outputs and then its state."""
        observed, state = self._observed(), keras.Input((units,))
        features = joined(self._parts(observed))
        return keras.Model([*observed.inputs, state], self._remembered(features, state))

    def critics(
        self, action_size: int, count: int, outputs: int = 1, more: Sequence[int] = ()
    ) -> keras.Model:
        """Independent values [B, count * outputs], of an actor's inputs and then an action."""
        if more and self._own.critic_network is not None:
            raise InputError("Your critic_network would not be given critic_only. Drop one.")
        observed, action = self._observed(more), keras.Input((action_size,))
        values = joined([self._value(observed, action, outputs) for _ in range(count)])
        return keras.Model([*observed.inputs, action], values, name="critics")

    def twin_critics(self, action_size: int) -> keras.Model:
        return self.critics(action_size, 2)

    def of_rows(self, position: int) -> keras.Model:
        """One output for each row of the encoder's output at `position`, by the same weights."""
        observed = self._observed()
        rows, others = observed.inputs[position], observed.inputs[:position]
        if observed.torso is not None or self._own.network is not None:
            raise InputError("A network or torso of your own cannot take the arms one by one.")
        others += observed.inputs[position + 1 :]
        each = [layers.RepeatVector(rows.shape[1])(joined(others))] if others else []
        hidden = self.layers.hidden(layers.Concatenate()([*each, rows]))
        return keras.Model(observed.inputs, self._dense(hidden, 1)[:, :, 0], name="actor")

    def correction(self, size: int) -> keras.Model | None:
        """The user's model, if there is one, from `size` numbers to as many that start at 0."""
        if self._own.network is None:
            return None
        given = keras.Input((size,))
        features = joined([self._caller.call("network", self._own.network, (given,))])
        return keras.Model(given, self._dense(features, size, gain=0.0))

    # Our own layers

    def _inputs(self) -> list[Any]:
        encoded = [keras.Input(shape) for shape in self.encoder.feature_shapes]
        if not isinstance(self.encoder, inputs.EncoderWithRaw):
            return encoded
        spaces = [leaf.space for leaf in self._spaces.leaves.values()]
        return encoded + [keras.Input(space.shape, dtype=space.dtype.name) for space in spaces]

    def _named(self, encoded: list[Any]) -> dict[str, Any]:
        return dict(zip(self._spaces.leaves, encoded, strict=False))

    def _duelled(self, features: Any, actions: int, each: int) -> Any:
        advantages = layers.Reshape((actions, each))(self._dense(features, actions * each))
        centred = advantages - keras.ops.mean(advantages, axis=1, keepdims=True)
        return layers.Reshape((-1,))(self._dense(features, each)[:, None] + centred)

    def _picking(self, observed: Observed, size: int, gain: float) -> Any:
        spaces, encoded = self._spaces, self._named(observed.inputs)
        assert spaces.picks
        others = self._convolved({n: x for n, x in encoded.items() if n not in spaces.sets})
        features, summaries = sets.exchanged(spaces, encoded, others, self._dense)
        shared = self.layers.hidden(joined([*summaries, *others]))
        ending = picks.values if gain == 1 else picks.logits
        dense = functools.partial(self._dense, gain=gain)
        return ending(spaces, features[spaces.picks], shared, dense, size)

    def _remembered(self, features: Any, state: Any) -> Any:
        if self._spaces.picks:
            raise InputError("A policy that picks an item has no memory. Drop recurrent.")
        units = state.shape[-1]
        self.layers.count(3 * units * (features.shape[-1] + units), "recurrent_units")
        return gru_step(features, state, self._seeds)

    def _context_encoder(self, config: ActorConfig) -> keras.Model:
        given = self._inputs()
        seen = {name: x for name, x in self._named(given).items() if name in config.context}
        if config.context_encoder == "cnn":
            features = joined([convolve_context(x, n, self._seeds) for n, x in seen.items()])
        else:
            features = self._dense(joined(list(seen.values())), config.recurrent_units, "relu")
            features = layers.Dropout(config.context_dropout, seed=next(self._seeds))(features)
        return keras.Model(given, self._dense(features, config.recurrent_units), name="context")

    def _hidden(self, observed: Observed, *others: Any, critic: bool = False) -> Any:
        """Images pass through a CNN. Hidden layers follow, unless there is nothing but those."""
        parts = self._parts(observed)
        only_images = observed.torso is None and len(self._for_cnn()) == len(parts)
        features = joined([*parts, *(self.layers.emphasized(x, parts) for x in others)])
        return features if only_images and not others else self.layers.hidden(features, critic)

    def _parts(self, observed: Observed) -> list[Any]:
        if observed.torso is not None:
            return [observed.torso, *observed.more]
        return [*self._convolved(self._named(observed.inputs)), *observed.more]

    def _for_cnn(self) -> dict[str, Any]:
        """The spaces of the entries that are convolved."""
        spaces, cnn = self._spaces, self._config.cnn
        every = {name: x for name, (_, x) in spaces.leaves.items() if name not in spaces.sets}
        images = {name: space for name, space in every.items() if is_image(space)}
        fitting = {name: space for name, space in every.items() if grids.is_grid(space)}
        if cnn and not (images or fitting):
            raise InputError("cnn needs images or grids, with two axes or more. Drop it.")
        if not cnn:
            return {n: x for n, x in spaces.pictures.items() if n not in self.encoder.categories}
        return fitting if cnn in GRID_CNNS else images or fitting

    def _convolved(self, encoded: dict[str, Any]) -> list[Any]:
        spaces, cnn, categories = self._spaces, self._config.cnn, self.encoder.categories
        chosen = self._for_cnn()

        def convolved(name: str, features: Any) -> Any:
            if name in categories and features.ndim == 4:
                texts = [x for key, x in encoded.items() if key in spaces.texts]
                features = grids.embedded(features, joined(texts) if texts else None, self._dense)
            if name not in chosen:
                return features
            if not (name in categories or is_image(chosen[name])):
                features = grids.channels_last(features, chosen[name], spaces.stack)
            design = cnn or cnn_for(chosen[name])
            return convolve(
                features,
                design,
                self._seeds,
                self._layer_norm,
                self.layers.kind,
                bfloat16=bool(self._config.bfloat16),
                rules=self._own.rules,
            )

        plain = [convolved(name, x) for name, x in encoded.items() if name not in spaces.sets]
        if len(plain) == len(encoded):
            return plain
        return [*sets.exchanged(spaces, encoded, plain, self._dense, rounds=1)[1], *plain]

    # The user's

    def _observed(self, more: Sequence[int] = ()) -> Observed:
        encoded, torso = self._inputs(), self._own.torso
        if torso is not None:
            given = (self._caller.whole(torso, Observed(encoded, None)),)
            torso = self._caller.call("torso", torso, given)
        vectors = tuple(keras.Input((width,)) for width in more)
        return Observed([*encoded, *vectors], torso, vectors)

    def _network(self, observed: Observed) -> Any:
        given = (self._caller.whole(self._own.network, observed),)
        return joined([self._caller.call("network", self._own.network, given)])

    def _value(self, observed: Observed, other: Any = None, size: int = 1) -> Any:
        """One critic's, [B, size]. `other` is an action or a recurrent state."""
        if self._own.critic_network is None:
            others = [] if other is None else [other]
            return self._dense(self._hidden(observed, *others, critic=True), size)
        return self._caller.critic(observed, other, size)
