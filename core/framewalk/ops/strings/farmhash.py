"""FarmHash's 64-bit fingerprint. No package of it has wheels for every system that we serve."""

from struct import unpack_from

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_BLOCK = 64

_Pair = tuple[int, int]


def fingerprint64(data: bytes) -> int:
    size = len(data)
    if size > _BLOCK:
        return _of_blocks(data)
    factor = _K2 + 2 * size
    if size > 16:
        return _of_words(data, factor)
    if size >= 8:
        first, last = _word(data, 0) + _K2, _word(data, size - 8)
        return _mix(_turn(last, 37) * factor + first, (_turn(first, 25) + last) * factor, factor)
    if size >= 4:
        first, last = (int.from_bytes(part, "little") for part in (data[:4], data[-4:]))
        return _mix(size + (first << 3), last, factor)
    if size:
        low, high = data[0] + (data[size // 2] << 8), size + (data[-1] << 2)
        return _fold(low * _K2 ^ high * _K0) * _K2 & _MASK
    return _K2


# Sums and products may run beyond 64 bits, since each of these three cuts what it is given.


def _turn(word: int, bits: int) -> int:
    word &= _MASK
    return word >> bits | word << 64 - bits & _MASK


def _fold(word: int) -> int:
    word &= _MASK
    return word ^ word >> 47


def _mix(first: int, second: int, factor: int) -> int:
    return _fold((second ^ _fold((first ^ second) * factor)) * factor) * factor & _MASK


def _word(data: bytes, offset: int) -> int:
    return int.from_bytes(data[offset : offset + 8], "little")


def _of_words(data: bytes, factor: int) -> int:
    """From 17 to 64 bytes."""

    def stir(a: int, b: int, c: int, d: int, salt: int) -> _Pair:
        partial = _turn(a + b, 43) + _turn(c, 30) + d
        return partial, _mix(partial, a + _turn(b + salt, 18) + c, factor)

    size = len(data)
    (a, b), (d, c) = unpack_from("<2Q", data), unpack_from("<2Q", data, size - 16)
    a *= _K1 if size <= 32 else _K2
    partial, mixed = stir(a, b, c * factor, d * _K2, _K2)
    if size <= 32:
        return mixed
    (e, f), (g, h) = unpack_from("<2Q", data, 16), unpack_from("<2Q", data, size - 32)
    return stir(e * factor, f, (partial + g) * factor, (mixed + h) * factor, a)[1]


def _absorb(words: tuple[int, ...], a: int, b: int) -> _Pair:
    a += words[0]
    total = a + words[1] + words[2]
    return total + words[3] & _MASK, _turn(b + a + words[3], 21) + _turn(total, 44) + a & _MASK


def _of_blocks(data: bytes) -> int:
    y = _SEED * _K1 + 113
    x, z = _SEED * _K2 + _word(data, 0), _fold(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    last = len(data) - _BLOCK  # it may overlap the block before
    for offset in (*range(0, last, _BLOCK), last):
        if offset == last:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            tail = w[0] + (len(data) - 1) % _BLOCK
            v, w = (v[0] + tail, v[1]), (v[0] + 2 * tail, w[1])
        words = unpack_from("<8Q", data, offset)
        x = _turn(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _turn(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _turn(z + w[0], 33) * factor
        v, w = (
            _absorb(words[:4], v[1] * factor, x + w[0]),
            _absorb(words[4:], z + w[1], y + words[2]),
        )
        x, z = z, x
    return _mix(_mix(v[0], w[0], factor) + _fold(y) * _K0 + z, _mix(v[1], w[1], factor) + x, factor)
