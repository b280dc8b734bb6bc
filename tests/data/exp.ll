; x = exp(x)
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare float @__nv_expf(float)

define void @exp_in_place(float* %data) {
  %x = load float, float* %data
  %y = call float @__nv_expf(float %x)
  store float %y, float* %data
  ret void
}

!nvvm.annotations = !{!0}
!nvvmir.version = !{!1}
!0 = !{void (float*)* @exp_in_place, !"kernel", i32 1}
!1 = !{i32 2, i32 0}
