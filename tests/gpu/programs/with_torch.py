"""An ordinary PyTorch program whose special functions are compiled by NVRTC. Checks them against the CPU."""

import torch

for dtype in [torch.float32, torch.float64]:
    host = torch.linspace(0.1, 0.9, 100, dtype=dtype)
    for function in [
        torch.special.i0e,
        torch.special.erfcx,
        torch.special.ndtri,
        torch.special.entr,
    ]:
        torch.testing.assert_close(
            function(host.cuda()).cpu(), function(host), rtol=1e-4, atol=1e-5
        )
