"""Kinds of network that the hub has no small export of, with random weights and real widths."""

import torch
from torch import nn
from torch.nn import functional


def style_transfer():
    def block(inputs, outputs, taps=3, stride=1):
        padded = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, padding_mode="reflect")
        return [padded, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    layers = block(3, 32, taps=9) + block(32, 64, stride=2) + block(64, 128, stride=2)
    for _ in range(6):
        layers += block(128, 128)
    for width in (128, 64):
        layers += [nn.Upsample(scale_factor=2.0), *block(width, width // 2)]
    return nn.Sequential(*layers, nn.Conv2d(32, 3, 3, padding=1))


class _Attention(nn.Module):
    def __init__(self, width, heads, context_width):
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.memory = nn.Linear(width, width), nn.Linear(context_width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x, context=None, past=None):
        """Returns the keys and values too, behind those of the past."""
        normal = self.norm(x)
        memory = self.memory(normal if context is None else context)
        memory = memory if past is None else torch.cat([past, memory], 1)
        parts = (self.query(normal), *memory.chunk(2, -1))
        size = self.query.out_features // self.heads
        by_head = [part.reshape(part.shape[0], -1, self.heads, size).transpose(1, 2) for part in parts]
        attended = functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)
        return x + self.output(attended), memory


def _feed_forward(width, inner):
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.SiLU(), nn.Linear(inner, width))


def _normalised_conv(inputs, outputs):
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class _DenoisingBlock(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.convs = nn.ModuleList([_normalised_conv(inputs, width), _normalised_conv(width, width)])
        self.shortcut, self.of_time = nn.Conv2d(inputs, width, 1), nn.Linear(256, width)
        self.to_pixels, self.to_prompt = _Attention(width, 8, width), _Attention(width, 8, 768)
        self.feed_forward = _feed_forward(width, 4 * width)

    def forward(self, x, time, prompt):
        x = self.shortcut(x) + self.convs[1](self.convs[0](x) + self.of_time(time)[..., None, None])
        tokens = self.to_prompt(self.to_pixels(x.flatten(2).transpose(1, 2))[0], prompt)[0]
        return (tokens + self.feed_forward(tokens)).transpose(1, 2).reshape(x.shape)


class DiffusionUnet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(4, 160, 3, padding=1), _normalised_conv(160, 4)
        self.halve = nn.Conv2d(160, 160, 3, 2, 1)
        self.coarse, self.fine = _DenoisingBlock(160, 320), _DenoisingBlock(480, 160)

    def forward(self, x, time, prompt):
        x = self.first(x)
        below = functional.interpolate(self.coarse(self.halve(x), time, prompt), scale_factor=2.0)
        return self.last(self.fine(torch.cat([x, below], 1), time, prompt))


class _ConformerLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.before, self.after = _feed_forward(width, 2048), _feed_forward(width, 2048)
        self.attention, self.norm = _Attention(width, 4, width), nn.LayerNorm(width)
        self.gated = nn.Sequential(nn.Conv1d(width, 2 * width, 1), nn.GLU(1))
        self.over_time = nn.Sequential(
            nn.Conv1d(width, width, 15, groups=width), nn.SiLU(), nn.Conv1d(width, width, 1)
        )

    def forward(self, x, past, frames):
        x, past = self.attention(x + 0.5 * self.before(x), past=past)
        frames = torch.cat([frames, self.gated(x.transpose(1, 2))], 2)
        x = x + self.over_time(frames).transpose(1, 2)
        return self.norm(x + 0.5 * self.after(x)), past[:, -64:], frames[..., -14:]


class StreamingConformer(nn.Module):
    """It takes a chunk of speech and each layer's caches, and returns both."""

    def __init__(self):
        super().__init__()
        self.subsample = nn.Sequential(
            nn.Conv2d(1, 256, 3, 2), nn.ReLU(), nn.Conv2d(256, 256, 3, 2), nn.ReLU()
        )
        self.embed, self.classify = nn.Linear(19 * 256, 256), nn.Linear(256, 1024)
        self.layers = nn.ModuleList(_ConformerLayer(256) for _ in range(6))

    def forward(self, x, past, frames):
        x, pasts, all_frames = self.embed(self.subsample(x[:, None]).transpose(1, 2).flatten(2)), [], []
        for index, layer in enumerate(self.layers):
            x, own_past, own_frames = layer(x, past[index], frames[index])
            pasts.append(own_past)
            all_frames.append(own_frames)
        return self.classify(x).log_softmax(-1), torch.stack(pasts), torch.stack(all_frames)
