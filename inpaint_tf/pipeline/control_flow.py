"""Graph loops, shared traces and ordered sums."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import tensorflow as tf
from tensorflow.python.ops import control_flow_util_v2

from inpaint_core.tensor_ops import Size, ceil_divide


@contextlib.contextmanager
def disable_lowering() -> Iterator[None]:
    """Keeps traced loops and conditionals as functions, each of which must run on one device.

    Lowering inlines every branch, which doubles the first call's time. It has no public switch.
    """
    previous = control_flow_util_v2._DISABLE_LOWER_USING_SWITCH_MERGE
    control_flow_util_v2._DISABLE_LOWER_USING_SWITCH_MERGE = True
    try:
        yield
    finally:
        control_flow_util_v2._DISABLE_LOWER_USING_SWITCH_MERGE = previous


def share_trace(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """Traces a function of images once for all sizes, and not at each of its call sites."""

    @functools.cache
    def trace_function(
        is_lowering_disabled: bool, *specs: tf.TensorSpec
    ) -> Callable[..., tf.Tensor]:
        return tf.function(function, specs, autograph=False).get_concrete_function()

    def get_spec(image: tf.Tensor) -> tf.TensorSpec:
        rank = len(image.shape)
        return tf.TensorSpec(
            [None] * (rank - 1) + [image.shape[-1] if rank > 2 else None], image.dtype
        )

    @functools.wraps(function)
    def call_traced(*images: tf.Tensor) -> tf.Tensor:
        is_lowering_disabled = control_flow_util_v2._DISABLE_LOWER_USING_SWITCH_MERGE
        return trace_function(is_lowering_disabled, *map(get_spec, images))(*images)

    return call_traced


def sum_in_order(tensors: Iterable[tf.Tensor]) -> tf.Tensor:
    """Adds `tensors` with reproducible rounding.

    AddN starts from whichever input's buffer is free first, and the graph optimizer turns a chain
    of additions into AddN unless another op separates them.
    """
    return functools.reduce(lambda total, term: tf.raw_ops.Snapshot(input=total + term), tensors)


def repeat_while[State](
    condition: Callable[[State], tf.Tensor], step: Callable[[State], State], state: State
) -> State:
    """Applies `step` while `condition` holds. Only each tensor's last dimension is invariant."""

    def get_invariant(tensor: tf.Tensor) -> tf.TensorShape:
        return tf.TensorShape([None for _ in tensor.shape[:-1]] + list(tensor.shape[-1:]))

    invariants = tf.nest.map_structure(get_invariant, state)
    return tf.while_loop(
        condition, lambda current: [step(current)], [state], [invariants], parallel_iterations=1
    )[0]


def repeat_times[State](
    count: tf.Tensor | int, step: Callable[[tf.Tensor, State], State], state: State
) -> State:
    """Applies `step(index, state)` for each index below `count`."""
    return repeat_while(
        lambda indexed: indexed[0] < count,
        lambda indexed: (indexed[0] + 1, step(*indexed)),
        (tf.constant(0), state),
    )[1]


def concat_results(
    function: Callable[[tf.Tensor], tf.Tensor], count: tf.Tensor, like: tf.Tensor
) -> tf.Tensor:
    """Concatenates `function(index)` for each index below `count`, computed one at a time.

    The results have the dtype, the rank and the last dimension of `like`.
    """
    shape = [None] * (len(like.shape) - 1) + [like.shape[-1]]
    results = tf.TensorArray(like.dtype, count, infer_shape=False, element_shape=shape)
    _, results = tf.while_loop(
        lambda index, _: index < count,
        lambda index, results: (index + 1, results.write(index, function(index))),
        (0, results),
        parallel_iterations=1,
    )
    return tf.ensure_shape(results.concat(), shape)


def map_chunks(
    function: Callable[..., tf.Tensor], batches: Sequence[tf.Tensor], chunk_size: Size
) -> tf.Tensor:
    """Applies `function` to chunks of `batches`. Its result is shaped as its first argument."""

    def map_chunk(index: tf.Tensor) -> tf.Tensor:
        start = index * chunk_size
        return function(*(batch[start : start + chunk_size] for batch in batches))

    return concat_results(map_chunk, ceil_divide(tf.shape(batches[0])[0], chunk_size), batches[0])
