"""make_gguf.py REPOSITORY FILE: a small model of Llama's architecture, from the hub, in llama.cpp's format."""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

repository, output = sys.argv[1:]


def fetch(name):
    return Path(hf_hub_download(repository, name)).read_bytes()


config, tokenizer = json.loads(fetch("config.json")), json.loads(fetch("tokenizer.json"))
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
writer = gguf.GGUFWriter(output, "llama")
# Longer than it was trained for, so that an agent's prompt fits.
writer.add_context_length(32768)
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(vocabulary)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in vocabulary])
writer.add_token_merges(
    [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
)
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])

weights = memoryview(fetch("model.safetensors"))
start = 8 + struct.unpack("<Q", weights[:8])[0]
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(bytes(weights[8:start])).items():
    if name == "__metadata__":
        continue
    assert entry["dtype"] == "BF16", entry
    first, last = (start + offset for offset in entry["data_offsets"])
    tensor = (numpy.frombuffer(weights[first:last], "<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
    # llama.cpp rotates neighbouring pairs of each head, where the hub's models rotate its halves.
    if count := heads.get(name.split(".")[-2]):
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(tensor, kind), raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
