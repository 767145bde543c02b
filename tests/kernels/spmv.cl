// y = A x for a sparse matrix in compressed rows, with a row to each work item.
__kernel void spmv(__global const int *starts, __global const int *columns,
                   __global const float *entries, __global const float *x, __global float *y,
                   int rows) {
    const int row = get_global_id(0);
    if (row >= rows)
        return;
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++)
        sum += entries[at] * x[columns[at]];
    y[row] = sum;
}
