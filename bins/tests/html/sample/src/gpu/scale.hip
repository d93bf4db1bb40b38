__global__ void scale(float* data) {
    data[threadIdx.x] *= 2.0f;
}

void launch(float* data) { scale<<<1, 64>>>(data); }
