"""Kernel faults in the middle of PyTorch steps: many healthy kernels run on either side, and nothing waits between."""

from .common import fault


def encoder(depth=12, width=256):
    import torch

    layer = torch.nn.TransformerEncoderLayer(width, 4, batch_first=True)
    return torch.nn.TransformerEncoder(layer, depth).cuda()


def fall_behind():
    """Leaves the GPU with work for a moment, as in a job that it limits."""
    import torch

    square = torch.ones(8192, 8192, device="cuda")
    for _ in range(6):
        square @ square


@fault("gather", assertion="ind < ind_dim_size")
def bad_step_token():
    """One token equals the size of the vocabulary. The same kernel then looks up the positions, which are fine."""
    import torch

    words, places, body = torch.nn.Embedding(500, 256).cuda(), torch.nn.Embedding(64, 256).cuda(), encoder()
    batches, order = torch.randint(500, (5, 8, 64), device="cuda"), torch.arange(64, device="cuda")
    batches[3, 4, 9] = 500
    for batch in batches:
        fall_behind()
        vectors = words(batch)  # culprit
        print(body(vectors + places(order)).gather(2, batch[..., None] % 256).mean().item())


@fault("nll_loss_forward", assertion="t < n_classes")
def bad_step_label():
    """One label equals the number of classes. The backward pass and the optimizer are queued behind the loss."""
    import torch

    body, head = encoder(), torch.nn.Linear(256, 7).cuda()
    optimizer = torch.optim.AdamW([*body.parameters(), *head.parameters()])
    inputs, labels = torch.randn(8, 64, 256, device="cuda"), torch.randint(7, (5, 8), device="cuda")
    labels[3, 2] = 7
    for wanted in labels:
        fall_behind()
        scores = head(body(inputs)[:, 0])
        loss = torch.nn.functional.cross_entropy(scores, wanted)  # culprit
        loss.backward()
        optimizer.step()
        print(loss.item())


@fault("gather", assertion="ind < ind_dim_size")
def bad_step_positions():
    """A batch is longer than GPT-2's table of positions."""
    import torch
    import transformers

    sizes = {"vocab_size": 800, "n_positions": 96, "n_embd": 128, "n_layer": 3, "n_head": 4}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).cuda()
    for length in (32, 96, 150):
        tokens = torch.randint(800, (4, length), device="cuda")
        loss = model(tokens, labels=tokens).loss  # culprit
        loss.backward()
        print(loss.item())


@fault("triton_poi_fused", assertion="index out of bounds")
def bad_step_compiled():
    """A kernel that torch.compile made gets a bad token. Its assertion names a generated file, and no function."""
    import torch

    words, body = torch.nn.Embedding(500, 256).cuda(), encoder()
    look_up, batches = torch.compile(lambda batch: words(batch).tanh()), torch.randint(500, (5, 8, 64), device="cuda")
    batches[3, 0, 5] = 500
    for batch in batches:
        fall_behind()
        vectors = look_up(batch)  # culprit
        print(body(vectors).mean().item())


@fault("scatter_gather", assertion="index out of bounds")
def bad_step_backward():
    """A hand-written backward scatters to a bad index. Its assertion gives only operator() as the function."""
    import torch

    class Pick(torch.autograd.Function):
        @staticmethod
        def forward(saved, values, index, shift):
            saved.index = index + shift
            return values.gather(2, index)

        @staticmethod
        def backward(saved, gradient):
            return gradient.new_zeros(8, 64, 256).scatter_add_(2, saved.index, gradient), None, None  # culprit

    body, inputs = encoder(), torch.randn(8, 64, 256, device="cuda")
    for shift in (0, 0, 0, 256):
        hidden = body(inputs)
        loss = Pick.apply(hidden, hidden.topk(4).indices, shift).square().mean()
        fall_behind()
        loss.backward()
        print(loss.item())


@fault("slide_rows", own=True, source="tl.load(source")
def bad_step_triton():
    """A Triton kernel reads far out of bounds. Three lines launch it with one grid, and only the second is bad."""
    import torch
    from kernels.rows import slide_rows

    body, rows = encoder(), torch.randn(8, 64, 256, device="cuda")
    for stride in (256, 256, 256, 1 << 30):
        fall_behind()
        slide_rows[(512,)](body(rows), rows, 256)
        slide_rows[(512,)](rows, rows, stride)  # culprit
        slide_rows[(512,)](body(rows), rows, 256)
        print(body(rows).mean().item())


@fault("wipe_rows", own=True, source="tl.store(table")
def bad_step_offset():
    """A Triton kernel works out its offset in 32 bits, which wrap on a large table."""
    import torch
    from kernels.rows import wipe_rows

    table = torch.ones(600000, 4096, dtype=torch.half, device="cuda")
    for rows in (500, 600000):
        wipe_rows[(rows,)](table, 4096)  # culprit
        print((table[:64] @ table[:64].T).sum())


@fault("poke", own=True)
def bad_step_graph():
    """The job's kernel writes out of bounds inside a replayed graph. The culprit is the line that was captured."""
    import cupy
    import torch

    poke = cupy.RawKernel('extern "C" __global__ void poke(float *p, long *at) { p[*at] = 1; }', "poke")
    body, inputs = encoder().eval(), torch.randn(8, 64, 256, device="cuda")
    place, graph = torch.zeros(1, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()

    def step():
        hidden = body(inputs)
        with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
            poke((1,), (32,), (hidden.data_ptr(), place.data_ptr()))  # culprit
        return body(hidden)

    step()
    with torch.cuda.graph(graph):
        output = step()
    for index in (0, 1, 1 << 36):
        place.fill_(index)
        graph.replay()
        print(output.mean().item())


@fault("vectorized_elementwise_kernel")
def bad_step_stale_buffer():
    """A graph still writes to a buffer that was freed after the capture."""
    import torch

    state, graph = torch.zeros(1 << 26, device="cuda"), torch.cuda.CUDAGraph()
    state.add_(1)
    with torch.cuda.graph(graph):
        state.add_(1)  # culprit
    state = torch.cat([state, state])
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    graph.replay()
    print(state.mean().item())


@fault("_assert_async_cuda_kernel", assertion="probability tensor")
def bad_step_sampling():
    """A temperature of 0 makes NaN of a Llama's probabilities, and multinomial refuses them."""
    import torch
    import transformers

    sizes = {"vocab_size": 512, "hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_hidden_layers=3)).cuda().eval()
    tokens = torch.randint(512, (2, 8), device="cuda")
    for temperature in (1.0, 0.5, 0.0, 1.0):
        odds = (model(tokens).logits[:, -1] / temperature).softmax(-1)
        chosen = torch.multinomial(odds, 1)  # culprit
        tokens = torch.cat([tokens, chosen], 1)
    print(tokens.tolist())


@fault("binary_cross_entropy", assertion="input_val")
def bad_step_loss_range():
    """A ResNet's raw scores go into a loss that takes probabilities."""
    import torch
    import torchvision

    model, images = torchvision.models.resnet18(num_classes=4).cuda(), torch.randn(8, 3, 64, 64, device="cuda")
    for squash in (torch.sigmoid, torch.sigmoid, lambda scores: scores * 50):
        scores = squash(model(images))
        loss = torch.nn.functional.binary_cross_entropy(scores, torch.ones_like(scores))  # culprit
        loss.backward()
        print(loss.item())


@fault("index_elementwise_kernel", assertion="index out of bounds")
def bad_step_last_state():
    """An LSTM's last output is picked by the sequence's length, and not by its length less one."""
    import torch

    lstm, inputs = torch.nn.LSTM(32, 64, 2, batch_first=True).cuda(), torch.randn(6, 20, 32, device="cuda")
    everyone = torch.arange(6, device="cuda")
    for longest in (12, 19, 20):
        lengths = (everyone * 4).clamp(max=longest)
        outputs, _ = lstm(inputs)
        last = outputs[everyone, lengths]  # culprit
        last.square().mean().backward()
        print(last.mean().item())
