import pytest
import torch

from mouthed.training.models.temporal import BiGRU, RecurrentBlock


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_recurrent_layers_keep_small_gradients_under_mixed_precision(device, kind):
    torch.manual_seed(0)
    block = (BiGRU(16, 8, 0) if kind == "gru" else RecurrentBlock(16, 0)).to(device)
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    frames, weights = torch.randn(2, 20, 16, device=device).bfloat16().float(), getattr(block, kind).weight_hh_l0

    def gradient(mixed):
        with torch.autocast(device, torch.bfloat16, mixed):
            loss = 1e-8 * block(frames).float().square().mean()  # less than float16 can hold
        return torch.autograd.grad(loss, weights)[0].double()

    assert (gradient(True) - gradient(False)).norm() < 0.05 * gradient(False).norm()
