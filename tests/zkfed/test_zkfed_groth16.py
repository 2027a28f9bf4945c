"""The circuit, its setup, and an independent verifier of its proofs."""

import json
import os
import shutil
import subprocess

import groth16py
import numpy as np
import pytest
from zkfed_parties import Parties, body_of, resigned

from uavfl.util.errors import BadInput
from uavfl.zkfed import Aggregator, Client, Rejected, Setup, circuit
from uavfl.zkfed.pedersen import commit
from uavfl.zkfed.poseidon import FIELD, poseidon

POINTS = [commit(blinding) for blinding in (11, 23, 57)]


@pytest.fixture(scope="module")
def parties():
    return Parties(proof="groth16").broadcast()


def is_provable(witness):
    proving, verifying = circuit.make_keys(3)
    try:
        proof = groth16py.prove(proving, witness)
    except groth16py.WitnessError:
        return False
    x, y = witness["total"]
    return groth16py.Verifier(verifying).verify(proof, [*witness["digests"], *x, *y])


def test_poseidon_agrees_with_light_poseidon():
    assert poseidon([1, 2, 3, 4]) == 0x299C867DB6C1FDD79DCEFA40E4510B9837E60EBB1CE0663DBAA525DF65250465


def test_the_circuit_takes_a_true_sum_and_no_other():
    witness, other = circuit.witness(POINTS), circuit.witness([*POINTS[:2], commit(58)])
    assert is_provable(witness)
    assert not is_provable(witness | {"total": other["total"]})
    assert not is_provable(other | {"digests": witness["digests"]})
    assert not is_provable(other | {"digests": witness["digests"], "commitments": witness["commitments"]})


def test_the_circuit_refuses_a_free_slope_between_equal_points():
    """Every product holds for this false sum, so only the check that the run is not zero can stop it."""
    witness, prime = circuit.witness(POINTS), circuit.PRIME
    twin = POINTS[0] + POINTS[1]
    x, y = circuit._coordinates(twin)
    x3, y3 = -2 * x % prime, -y % prime  # With slope 0.
    witness["commitments"][2], witness["digests"][2] = circuit._limbs(twin), int.from_bytes(circuit.hash_point(twin))
    witness["sums"][1] = witness["total"] = [circuit._split(x3), circuit._split(y3)]
    witness["slopes"][1] = circuit._split(0)
    witness["quotients"][1] = [circuit._split(m // prime + 2**383) for m in (0, -(2 * x + x3), -(y + y3))]
    assert not is_provable(witness)
    with pytest.raises(Rejected, match="repeats or cancels"):
        circuit.witness([*POINTS[:2], twin])


def test_the_circuit_refuses_a_limb_out_of_range():
    """The number, and so its digest and every product, is unchanged."""
    witness = circuit.witness(POINTS)
    witness["commitments"][0][1][0] += 2**48
    witness["commitments"][0][1][1] -= 1
    assert not is_provable(witness)


def test_the_range_check_takes_exactly_the_values_that_fit(tmp_path):
    path = tmp_path / "range.circom"
    path.write_text(circuit.source(2).replace("[digests, total]} = Aggregate(2)", "[value]} = CheckBits48()"))
    proving, verifying = groth16py.setup_circom(str(path), [groth16py.circomlib_path(2)])
    for value in (0, 1, 2**31, 2**47 - 1, 2**47, 2**48 - 1, 2**48, 2**49 - 1, FIELD // 2, FIELD - 1):
        proof = groth16py.prove(proving, {"value": value})
        assert groth16py.Verifier(verifying).verify(proof, [value]) == (value < 2**48)


def test_each_setup_is_new_and_silent(capfd):
    first, second = (circuit.make_keys.__wrapped__(2)[1].to_json() for _ in range(2))
    assert json.loads(first)["vk_delta_2"] != json.loads(second)["vk_delta_2"]
    assert capfd.readouterr() == ("", "")


def test_the_aggregator_cannot_supply_the_setup(parties):
    federation, device, key = parties.federation, parties.devices[1], parties.setup.for_clients()
    with pytest.raises(BadInput, match="aggregator must not run the setup"):
        Setup(federation, parties.uav)
    with pytest.raises(BadInput, match="needs the Setup"):
        Aggregator(federation, parties.uav)
    with pytest.raises(Rejected, match="bad signature"):
        Client(federation, device, resigned(parties.uav, key, body_of(key)))
    with pytest.raises(Rejected, match="cannot be read"):
        Client(federation, device, resigned(parties.devices[0], key, body_of(key).replace(b"vk_", b"kv_")))


def test_the_keys_travel_as_bytes():
    parties = Parties(2, "screened", "groth16")
    federation, proving_key = parties.federation, parties.setup.for_aggregator()
    with pytest.raises(Rejected, match="cannot be read"):
        Aggregator(federation, parties.uav, resigned(parties.devices[0], proving_key, body_of(proving_key)[:9000]))
    parties.aggregator = Aggregator(federation, parties.uav, proving_key)
    parties.clients = [Client(federation, device, parties.setup.for_clients()) for device in parties.devices]
    parties.broadcast()
    average = np.average(parties.updates, axis=0, weights=parties.weights)
    np.testing.assert_allclose(parties.clients[1].verify(parties.message).update, average, rtol=0, atol=1e-4)


def test_snarkjs_accepts_the_proof_and_rejects_a_changed_input(parties, tmp_path):
    snarkjs = shutil.which("snarkjs")
    if snarkjs is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("snarkjs is not on PATH: npm install --global snarkjs")
    sent = parties.honest
    ax, ay, bx1, bx0, by1, by0, cx, cy = (str(int.from_bytes(sent.proof[at : at + 32])) for at in range(0, 256, 32))
    proof = {"pi_a": [ax, ay, "1"], "pi_b": [[bx0, bx1], [by0, by1], ["1", "0"]], "pi_c": [cx, cy, "1"]}
    (tmp_path / "proof.json").write_text(json.dumps(proof))
    (tmp_path / "key.json").write_bytes(body_of(parties.setup.for_clients())[2:])

    def verify(inputs):
        (tmp_path / "public.json").write_text(json.dumps(list(map(str, inputs))))
        command = [snarkjs, "groth16", "verify", "key.json", "public.json", "proof.json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    inputs = circuit.public_inputs([entry.tag for entry in sent.entries], sent.total.commitment)
    accepted, rejected = verify(inputs), verify([*inputs[:-1], inputs[-1] ^ 1])
    assert accepted.returncode == 0 and "OK!" in accepted.stdout
    assert rejected.returncode == 1 and "Invalid proof" in rejected.stdout
