"""A tiny Llama with a token for each byte, in torch and as a file for llama.cpp. `real_llama.py` serves it."""

import random
from pathlib import Path

import gguf
import torch
from transformers import LlamaConfig, LlamaForCausalLM

WIDTH, HEADS, LAYERS, CONTEXT, STEPS = 64, 4, 2, 8192, 500
# After the 256 bytes.
SPECIAL = ("<|im_start|>", "<|im_end|>", "<unk>")
START, END = 256, 257
TEMPLATE = """
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool.function.name }}
{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def lesson(dice: random.Random) -> list[int]:
    """A conversation as the template spells it, in which the model rolls a die a few times, and names the last roll."""
    rolls = [dice.randint(1, 6) for _ in range(dice.randint(1, 3))]
    call = '<tool_call>\n{"name": "roll", "arguments": {"sides": 6}}\n</tool_call>'
    turns = [("system", "roll\n"), ("user", "Roll until you are happy.")]
    turns += [turn for roll in rolls for turn in (("assistant", call), ("tool", f"{roll}"))]
    turns += [("assistant", f"I keep {rolls[-1]}.")]
    return [token for role, text in turns for token in (START, *f"{role}\n{text}".encode(), END, *b"\n")]


def make_model() -> LlamaForCausalLM:
    """A random model would never call a tool, so it is trained for some seconds."""
    torch.manual_seed(0)
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": HEADS}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=256 + len(SPECIAL), num_hidden_layers=LAYERS, **sizes))
    optimizer, dice = torch.optim.Adam(model.parameters(), 5e-3), random.Random(0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, STEPS)
    for _ in range(STEPS):
        for tokens in (torch.tensor([lesson(dice)]) for _ in range(2)):
            model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model.eval()


def write_gguf(model: LlamaForCausalLM, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(model.config.rms_norm_eps)
    # Its tokenizer spells the bytes that do not print as letters from 256 on.
    printed = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printed]
    letters = [chr(byte if byte in printed else 256 + others.index(byte)) for byte in range(256)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*letters, *SPECIAL])
    writer.add_token_types([gguf.TokenType.NORMAL] * 256 + [gguf.TokenType.CONTROL] * len(SPECIAL))
    writer.add_token_merges([f"{letters[0]} {letters[1]}"])
    writer.add_bos_token_id(START)
    writer.add_eos_token_id(END)
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)
    for name, weight in model.state_dict().items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring dimensions, and transformers those half a head apart.
            weight = weight.reshape(HEADS, 2, -1, WIDTH).swapaxes(1, 2).reshape(WIDTH, WIDTH)
        for theirs, ours in NAMES.items():
            name = name.replace(theirs, ours)
        writer.add_tensor(name, weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
