// The geometry of a sliding window. Each vector is along y, then along x.

#define input_size sizes[0].xy
#define output_size sizes[0].zw
#define taps sizes[1].xy
#define stride sizes[1].zw
#define dilation sizes[2].xy
#define pad sizes[2].zw

bool is_inside(const ivec2 at) { return all(lessThan(uvec2(at), uvec2(input_size))); }
// Some drivers make a branch of `?:`.
int only_if(const bool condition, const int offset) { return mix(0, offset, condition); }
