"""A gRPC server and its callers, with grpcio's defaults: FUNCTION PORT [ARGUMENT...]."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc


def serve(address, seconds_to_record="0"):
    def record(request, _context):
        os.write(1, request[:20] + b"\n")
        time.sleep(float(seconds_to_record))
        return b""

    def deadline(_request, context):
        return str(context.time_remaining()).encode()

    def chat(requests, _context):
        for _ in requests:
            yield b"heard"

    def upload(requests, _context):
        return str(sum(map(len, requests))).encode()

    def die(_request, _context):
        yield b"last words"
        time.sleep(0.2)
        os._exit(0)

    methods = {
        "Record": grpc.unary_unary_rpc_method_handler(record),
        "Deadline": grpc.unary_unary_rpc_method_handler(deadline),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
        "Upload": grpc.stream_unary_rpc_method_handler(upload),
        "Die": grpc.unary_stream_rpc_method_handler(die),
    }
    server = grpc.server(ThreadPoolExecutor(64))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", methods)])
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


def call(address, method, size="0"):
    """Prints the answers, or the code and the message of the failure."""
    with grpc.insecure_channel(address) as channel:
        try:
            for answer in channel.unary_stream(f"/Test/{method}")(b"x" * int(size), timeout=60):
                print(answer.decode())
        except grpc.RpcError as error:
            print(f"{error.code().name}: {error.details()}")


def until_refused(address):
    with grpc.insecure_channel(address) as channel:
        try:
            for _ in range(100):
                channel.unary_unary("/Test/Deadline")(b"", timeout=60)
        except grpc.RpcError as error:
            print(f"{error.code().name}: {error.details()}")


def eighty_a_second(address):
    """Calls for 8 s. Prints the code and the message of each call, and how long they all took."""
    with grpc.insecure_channel(address) as channel:
        grpc.channel_ready_future(channel).result(timeout=60)
        record, started, calls = channel.unary_unary("/Test/Record"), time.monotonic(), []
        for number in range(640):
            time.sleep(max(0, started + number / 80 - time.monotonic()))
            calls.append(record.future(f"#{number}#".encode(), timeout=2))
        results = [[call.code().name, call.details() or ""] for call in calls]
        print(json.dumps([results, time.monotonic() - started]))


def idle(address, method):
    """Sends 1.25 MiB on a stream, and leaves it open."""

    def requests():
        yield b"x" * (1280 << 10)
        threading.Event().wait()

    with grpc.insecure_channel(address) as channel:
        list(channel.stream_stream(f"/Test/{method}")(requests()))


if __name__ == "__main__":
    function, port, *arguments = sys.argv[1:]
    globals()[function](f"127.0.0.1:{port}", *arguments)
