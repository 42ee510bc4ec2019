// One invocation writes one word: a slot from a packed tensor, or a packed word from slots.
struct Params { count: u32, bits: u32, is_signed: u32, is_bool: u32, into_slots: u32 }

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;
@group(0) @binding(2) var<storage, read_write> fault: array<atomic<u32>>;
@group(0) @binding(3) var<uniform> params: Params;

fn sign_word(value: u32) -> u32 { return 0u - (value >> 31u); }

fn slot(at: u32) -> u32 {
  if params.bits == 64u {
    if source[2u * at + 1u] == sign_word(source[2u * at]) { return source[2u * at]; }
    atomicStore(&fault[0], 1u);
    return 0x80000000u;  // out of range on any axis
  }
  let per_word = 32u / params.bits;
  let value = extractBits(source[at / per_word], at % per_word * params.bits, params.bits);
  let sign = params.is_signed << (params.bits - 1u);
  return (value ^ sign) - sign;
}

fn packed(at: u32) -> u32 {
  if params.bits == 64u { return select(source[at / 2u], sign_word(source[at / 2u]), at % 2u == 1u); }
  let per_word = 32u / params.bits;
  var word = 0u;
  for (var n = 0u; n < per_word; n++) {
    let value = source[at * per_word + n];
    word = insertBits(word, select(value, min(value, 1u), params.is_bool == 1u), n * params.bits, params.bits);
  }
  return word;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) place: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  let id = place.y * grid.x * 256u + place.x;
  if id >= params.count { return; }
  if params.into_slots == 1u { output[id] = slot(id); } else { output[id] = packed(id); }
}
