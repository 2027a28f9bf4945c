pragma circom 2.1.0;

// zkFed's statement: "I know points of BLS12-381 G1 that hash to these digests and add up to this total."
// This circuit has not been audited.
//
// The proof works in BN254's scalar field, of 254 bits, but a coordinate lies in BLS12-381's base field, of 381 bits.
// So a coordinate is 8 limbs of 48 bits, lowest first, and a point is [x, y]. The prover supplies the result of each
// division as a hint, and the circuit checks it by multiplying. circuit.py makes the hints, the main component, and
// the templates CheckBits48 and CheckBits56, which say that a value is below 2^48 or 2^56.

include "comparators.circom";
include "poseidon.circom";

// The limbs of p, the prime of BLS12-381's base field.
function prime() {
    return [
        0xffffffffaaab, 0xb153ffffb9fe, 0xf6241eabfffe, 0x6730d2a0f6b0,
        0x4b84f38512bf, 0x434bacd76477, 0xe69a4b1ba7b6, 0x1a0111ea397f
    ];
}

// Every limb is below 2^48. The number may exceed p: all that follows holds modulo p.
template CheckLimbs() {
    signal input limbs[8];

    component bits[8];
    for (var i = 0; i < 8; i++) {
        bits[i] = CheckBits48();
        bits[i].value <== limbs[i];
    }
}

// `count` limbs from `first` on, as one element of the proof's field.
function join(limbs, first, count) {
    var value = 0;
    for (var i = first + count - 1; i >= first; i--) {
        value = value * (1 << 48) + limbs[i];
    }
    return value;
}

// Entry 7 + k joins limbs k to k + 3, for k from -7 to 12. A limb outside 0 to 7 is zero.
function windows(limbs) {
    var padded[14], words[20];
    for (var i = 0; i < 8; i++) {
        padded[3 + i] = limbs[i];
    }
    for (var k = -3; k < 8; k++) {
        words[7 + k] = join(padded, 3 + k, 4);
    }
    return words;
}

// The sum of word[w] * 2^(192 w) is zero as an integer. Needs |word[w]| < 2^246.
//
// An honest carry is then below 2^55. With the carry held to that range, neither side of an equation reaches 2^248,
// so none can hold merely by wrapping round the field.
template CheckZero() {
    signal input word[4];

    signal raised[3];  // Each carry plus 2^55, as a carry may be negative.
    component bits[3];
    var carry = 0;
    for (var w = 0; w < 3; w++) {
        var sum = word[w] + carry;
        raised[w] <-- (sum + (1 << 247)) >> 192;
        bits[w] = CheckBits56();
        bits[w].value <== raised[w];
        carry = raised[w] - (1 << 55);
        sum === carry * (1 << 192);
    }
    word[3] + carry === 0;
}

// a * b = c modulo p, because a * b - q * p - c = 0 as integers. As q may be negative, `quotient` is q + 2^383.
// Limbs may be negative too. Needs |a[i]| < 2^48, |b[i]| < 2^48 and |c[i]| < 2^50.
template CheckProduct() {
    signal input a[8];
    signal input b[8];
    signal input c[8];
    signal input quotient[8];

    CheckLimbs()(quotient);

    // Long multiplication, with four columns to a word and no carrying. A column has at most 16 terms below 2^96 and
    // one limb of c, so it is below 2^101, and a word is below 2^246.
    var p[8] = prime();
    var word[4] = [-join(c, 0, 4), -join(c, 4, 4), 0, 0];
    // Row i multiplies b and p, each moved up by i limbs. Its word w then starts at limb 4 w - i.
    var wordsB[20] = windows(b);
    var wordsP[20] = windows(p);
    signal product[8][4];
    for (var i = 0; i < 8; i++) {
        var q = quotient[i] - (i == 7 ? 1 << 47 : 0);
        for (var w = 0; w < 4; w++) {
            product[i][w] <== a[i] * wordsB[7 + 4 * w - i];
            word[w] += product[i][w] - q * wordsP[7 + 4 * w - i];
        }
    }
    CheckZero()(word);
}

// a is not 0 modulo p. Needs |a| < 2^384, where the only multiples of p are -9 p to 9 p.
// Integers that differ in the proof's field are different, so it is enough to compare there.
template CheckNotZero() {
    signal input a[8];

    var p = join(prime(), 0, 8);
    var value = join(a, 0, 8);
    signal product[20];
    product[0] <== 1;
    for (var k = 0; k < 19; k++) {
        product[k + 1] <== product[k] * (value - (k - 9) * p);
    }
    signal isMultiple <== IsZero()(product[19]);
    isMultiple === 0;
}

// sum = left + right, by the chord through them. Needs every limb of the three points to be below 2^48.
template CheckAddition() {
    signal input left[2][8];
    signal input right[2][8];
    signal input sum[2][8];
    signal input slope[8];
    signal input quotients[3][8];

    CheckLimbs()(slope);

    var run[8], rise[8], allX[8], runBack[8], riseBack[8];
    for (var i = 0; i < 8; i++) {
        run[i] = right[0][i] - left[0][i];
        rise[i] = right[1][i] - left[1][i];
        allX[i] = left[0][i] + right[0][i] + sum[0][i];
        runBack[i] = left[0][i] - sum[0][i];
        riseBack[i] = left[1][i] + sum[1][i];
    }
    // Without this, two equal points would let the prover choose any slope.
    CheckNotZero()(run);
    CheckProduct()(slope, run, rise, quotients[0]);
    // The chord meets the curve a third time, at the mirror image of the sum.
    CheckProduct()(slope, slope, allX, quotients[1]);
    CheckProduct()(slope, runBack, riseBack, quotients[2]);
}

// Poseidon of a point's four words: low x, high x, low y, high y. Checking the limbs makes the words fix them.
template Digest() {
    signal input point[2][8];
    signal output out;

    CheckLimbs()(point[0]);
    CheckLimbs()(point[1]);
    out <== Poseidon(4)([join(point[0], 0, 4), join(point[0], 4, 4), join(point[1], 0, 4), join(point[1], 4, 4)]);
}

// The commitments are not checked to lie on the curve: the digest that an honest client signs fixes its point.
template Aggregate(clients) {
    // Public. The verifier splits the total into limbs itself, so they need no check here.
    signal input digests[clients];
    signal input total[2][8];

    // Private. sums[i] is the sum of commitments 0 to i + 1; the rest are the hints for that addition.
    signal input commitments[clients][2][8];
    signal input sums[clients - 1][2][8];
    signal input slopes[clients - 1][8];
    signal input quotients[clients - 1][3][8];

    signal hashes[clients];
    for (var i = 0; i < clients; i++) {
        hashes[i] <== Digest()(commitments[i]);
        hashes[i] === digests[i];
    }

    CheckAddition()(commitments[0], commitments[1], sums[0], slopes[0], quotients[0]);
    for (var i = 1; i < clients - 1; i++) {
        CheckLimbs()(sums[i - 1][0]);
        CheckLimbs()(sums[i - 1][1]);
        CheckAddition()(sums[i - 1], commitments[i + 1], sums[i], slopes[i], quotients[i]);
    }
    sums[clients - 2] === total;
}
