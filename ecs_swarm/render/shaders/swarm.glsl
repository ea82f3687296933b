// One swarm. Exactly one of FISH, BIRD, TRIANGLE and POINT is defined.
// Bodies are a few pixels long, so they are lit once per vertex.

#ifdef VERTEX
uniform float u_length;
uniform float u_pixel;     // a pixel's height at distance 1
uniform float u_beat;      // radians of tail or wing beat per tick
uniform vec3 u_flat_axis;  // or zero
uniform vec3 u_color;
uniform int u_coloring;    // 0 u_color, 1 heading, 2 value
uniform vec2 u_range;
uniform vec3 u_ramp[5];
uniform vec3 u_compass[6];

in vec3 in_position;
in vec3 in_heading;
in float in_value;
out vec4 v_color;

vec3 own_color() {
    if (u_coloring == 1) {
        vec3 ahead = max(in_heading, 0.0), astern = min(in_heading, 0.0);
        return mat3(u_compass[0], u_compass[1], u_compass[2]) * (ahead * ahead)
             + mat3(u_compass[3], u_compass[4], u_compass[5]) * (astern * astern);
    }
    if (u_coloring == 2) {
        float stop = 4.0 * clamp((in_value - u_range.x) / (u_range.y - u_range.x), 0.0, 1.0);
        vec3 color = u_ramp[0];
        for (int i = 1; i < 5; i++) {
            color = mix(color, u_ramp[i], clamp(stop - float(i - 1), 0.0, 1.0));
        }
        return color;
    }
    return u_color;
}

#ifdef POINT
out float v_pixels;

void main() {
    gl_Position = u_matrix * vec4(in_position, 1.0);
    // A point smaller than a pixel fades, so that millions add up to a picture of density.
    float pixels = u_length / (u_pixel * gl_Position.w);
    gl_PointSize = v_pixels = clamp(pixels, 1.0, 32.0);
    v_color = vec4(hazed(own_color(), in_position), clamp(pixels * pixels, 0.03, 1.0));
}
#else
in vec3 in_vertex;
in vec3 in_normal;
in vec3 in_across;
in float in_seed;

void main() {
    vec3 vertex = in_vertex, normal = in_normal, up = in_across;
    float phase = u_time * u_beat * (0.85 + 0.3 * in_seed) + 100.0 * in_seed;
    if (dot(up, up) < 0.5) {
        vec3 level = abs(in_heading.y) < 0.999 ? vec3(0, 1, 0) : vec3(1, 0, 0);
        up = normalize(level - in_heading * dot(level, in_heading));
    }
#if defined(FISH)
    float aft = 0.5 - vertex.x, wave = phase - 4.0 * aft;
    vertex.z += (0.015 + 0.1 * aft * aft) * sin(wave);
    normal.x -= 0.25 * aft * cos(wave) * normal.z;
#elif defined(BIRD)
    float span = max(abs(vertex.z) - 0.13, 0.0), lift = 0.8 * sin(phase - 1.2 * span) + 0.15;
    vertex.y += span * sin(lift);
    vertex.z -= sign(vertex.z) * span * (1.0 - cos(lift));
    if (u_flat_axis != vec3(0.0)) up = u_flat_axis;
#else
    // In a flat world the model's triangle would stand edge on, so it is laid in the plane.
    if (u_flat_axis != vec3(0.0)) up = cross(u_flat_axis, in_heading);
#endif
    mat3 pose = mat3(in_heading, up, cross(in_heading, up));
    vec3 to_eye = u_eye - in_position;
    float size = max(u_length, 2.5 * u_pixel * length(to_eye));  // never lost between pixels
    vec3 point = in_position + pose * vertex * size;
    gl_Position = u_matrix * vec4(point, 1.0);

    to_eye = normalize(to_eye);
    normal = normalize(pose * normal);
    vec3 color = own_color();
    float light = 0.8 + 0.25 * abs(dot(normal, u_sun));
    vec3 flash = vec3(0.0);
#ifdef FISH
    // A dark back over a pale belly, and flanks that mirror the light at the right angle.
    float back = smoothstep(0.0, 0.1, in_vertex.y);
    light = mix(0.98, 0.5, back) + 0.18 * normal.y;
    vec3 flank = pose[2] * sign(dot(pose[2], to_eye));
    vec3 mirrored = reflect(-to_eye, normalize(flank + 0.45 * up));
    float glint = smoothstep(0.45, 0.98, dot(mirrored, u_sun));
    float facing = abs(dot(flank, to_eye));
    light *= (0.65 + 0.35 * facing) * (0.8 + 0.35 * fract(7.0 * in_seed));  // each its own shade
    float silver = u_water * (u_coloring == 0 ? 1.0 : 0.2) * min(color.r, color.b);
    flash = u_sunlight * silver * glint * (1.0 - 0.6 * back) * 0.8;
#endif
    float shading = u_shading * (u_coloring == 0 ? 1.0 : 0.5);
    // What the sun misses is lit by the water alone, so shade is blue and not grey.
    vec3 lit = pow(vec3(max(light, 0.05)), mix(vec3(1.0), vec3(1.7, 1.05, 0.75), u_water));
    v_color = vec4(hazed(color * mix(vec3(1.0), lit, shading) + flash, point), 1.0);
}
#endif

#else
in vec4 v_color;
out vec4 f_color;
#ifdef POINT
in float v_pixels;
#endif

void main() {
#ifdef POINT
    if (length(gl_PointCoord - 0.5) > 0.5 + 0.25 / v_pixels) discard;  // round, if large enough
#endif
    f_color = v_color;
}
#endif
