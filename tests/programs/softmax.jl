# usage: julia softmax.jl LIBCUDNN
# Describes attention scores as cuDNN.jl does: three that cuDNN accepts, then one of 2^31 elements.
const libcudnn = ARGS[1]

function scores(batch)
    descriptor = Ref{Ptr{Cvoid}}()
    ccall((:cudnnCreateTensorDescriptor, libcudnn), Cint, (Ref{Ptr{Cvoid}},), descriptor)
    shape = Cint[batch, 4096, 1, 1]
    status = @ccall libcudnn.cudnnSetTensorNdDescriptorEx(descriptor[]::Ptr{Cvoid}, 0::Cint, 2::Cint, 4::Cint, shape::Ptr{Cint})::Cint # the failing line
    status == 0 || error("CUDNNError: status $status")
end

foreach(scores, (1, 2, 3, 524288))
