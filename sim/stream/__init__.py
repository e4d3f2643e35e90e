"""Sensor streams: a spec becomes a small C encoder for the device, and a decoder for the server."""

from crumbc.sim.stream.decoder import DamagedPacket, Decoded, Decoder, decode_stream
from crumbc.sim.stream.device import BuiltStream, EncoderCost, build_stream
from crumbc.sim.stream.encoder import Encoded, encode_stream
from crumbc.sim.stream.spec import StreamSpec, load_stream_spec

__all__ = [
    "BuiltStream",
    "DamagedPacket",
    "Decoded",
    "Decoder",
    "Encoded",
    "EncoderCost",
    "StreamSpec",
    "build_stream",
    "decode_stream",
    "encode_stream",
    "load_stream_spec",
]
