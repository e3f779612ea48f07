"""One step of each optimiser.

A formula takes the inputs of its dense op, in their order, with each variable replaced by its
value. It returns the new value of each variable.
"""

from typing import TypeAlias

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError

State: TypeAlias = tuple[Array, ...]


def _require(holds: bool | Array, name: str, value: Array, condition: str) -> None:
    if not holds:
        raise OpError(f"{name} must be {condition}, but is {value}.")


def _check_penalties(**penalties: Array) -> None:
    for name, value in penalties.items():
        _require(value >= 0, name, value, "0 or more")


def _decayed(average: Array, sample: Array, decay: Array) -> Array:
    return average + (sample - average) * (1 - decay)


def _raised(peak: Array, sample: Array) -> Array:
    """The larger of the two. As in TensorFlow, a NaN in the sample leaves the peak alone."""
    return np.where(peak < sample, sample, peak)


def _shrunk(value: Array, amount: Array) -> Array:
    """`value` moved towards 0 by `amount`, stopping there."""
    return np.sign(value) * np.maximum(np.abs(value) - amount, 0)


def gradient_descent(var: Array, alpha: Array, delta: Array) -> State:
    return (var - delta * alpha,)


def momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> State:
    accum = accum * momentum + grad
    return var - (grad * lr + accum * momentum * lr if use_nesterov else accum * lr), accum


def keras_momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> State:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


def adam(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool,
) -> State:
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _decayed(m, grad, beta1), _decayed(v, grad * grad, beta2)
    direction = grad * (1 - beta1) + beta1 * m if use_nesterov else m
    return var - direction * rate / (np.sqrt(v) + epsilon), m, v


def adam_with_amsgrad(
    var: Array,
    m: Array,
    v: Array,
    vhat: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> State:
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _decayed(m, grad, beta1), _decayed(v, grad * grad, beta2)
    vhat = _raised(vhat, v)
    return var - m * rate / (np.sqrt(vhat) + epsilon), m, v, vhat


def ada_max(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> State:
    m, v = _decayed(m, grad, beta1), _raised(beta2 * v, np.abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


def adagrad_v2(
    var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool
) -> State:
    if update_slots:
        accum = accum + grad * grad
    return var - grad * lr / (np.sqrt(accum) + epsilon), accum


def adagrad(var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool) -> State:
    return adagrad_v2(var, accum, lr, np.zeros_like(lr), grad, update_slots=update_slots)


def adagrad_dual_averaging(
    var: Array,
    total: Array,
    squares: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    global_step: Array,
) -> State:
    steps = global_step.astype(var.dtype)
    total, squares = total + grad, squares + grad * grad
    pull = _shrunk(total, steps * l1) if l1 > 0 else total
    return -lr * pull / (l2 * steps * lr + np.sqrt(squares)), total, squares


def adadelta(
    var: Array,
    accum: Array,
    accum_update: Array,
    lr: Array,
    rho: Array,
    epsilon: Array,
    grad: Array,
) -> State:
    accum = accum * rho + grad * grad * (1 - rho)
    update = np.sqrt(accum_update + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, accum_update * rho + update * update * (1 - rho)


def rms_prop(
    var: Array,
    ms: Array,
    mom: Array,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> State:
    ms = _decayed(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms + epsilon)
    return var - mom, ms, mom


def centered_rms_prop(
    var: Array,
    mg: Array,
    ms: Array,
    mom: Array,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> State:
    mg, ms = _decayed(mg, grad, rho), _decayed(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


def ftrl_v2(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    l2_shrinkage: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
    is_sparse: bool,
) -> State:
    """TensorFlow's dense form takes any settings, and turns a NaN in `linear` into a 0 weight."""
    if is_sparse:
        _require(lr > 0 or (multiply_linear_by_lr and lr == 0), "lr", lr, "positive")
        _require(lr_power <= 0, "lr_power", lr_power, "0 or less")
        _check_penalties(l1=l1, l2=l2, l2_shrinkage=l2_shrinkage)
    # The two variants differ by a factor of lr in every term.
    times, over = (lr, 1) if multiply_linear_by_lr else (1, lr)
    new_accum = accum + grad * grad
    scale = new_accum**-lr_power
    pushed = grad + 2 * l2_shrinkage * var if l2_shrinkage else grad
    linear = linear + (pushed * times - (scale - accum**-lr_power) / over * var)
    var = -_shrunk(linear, l1 * times) / (scale / over + 2 * l2 * times)
    return var if is_sparse else np.where(np.abs(linear) > l1 * times, var, 0), new_accum, linear


def ftrl(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
    is_sparse: bool,
) -> State:
    inputs = (var, accum, linear, grad, lr, l1, l2, np.zeros_like(l2), lr_power)
    return ftrl_v2(*inputs, multiply_linear_by_lr=multiply_linear_by_lr, is_sparse=is_sparse)


def proximal_gradient_descent(
    var: Array, alpha: Array, l1: Array, l2: Array, delta: Array
) -> State:
    moved = var - delta * alpha
    return ((_shrunk(moved, alpha * l1) if l1 > 0 else moved) / (1 + l2 * alpha),)


def proximal_adagrad(
    var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array
) -> State:
    _require(lr > 0, "lr", lr, "positive")
    _check_penalties(l1=l1, l2=l2)
    accum = accum + grad * grad
    return *proximal_gradient_descent(var, lr / np.sqrt(accum), l1, l2, grad), accum


def add_sign(
    var: Array, m: Array, lr: Array, alpha: Array, sign_decay: Array, beta: Array, grad: Array
) -> State:
    m = m * beta + grad * (1 - beta)
    return var - lr * (alpha + sign_decay * np.sign(grad) * np.sign(m)) * grad, m


def power_sign(
    var: Array, m: Array, lr: Array, logbase: Array, sign_decay: Array, beta: Array, grad: Array
) -> State:
    m = m * beta + grad * (1 - beta)
    return var - lr * np.exp(logbase * sign_decay * np.sign(grad) * np.sign(m)) * grad, m
