// Obstacles: mottled rock and rippled ground, under the moving light of the surface.

#ifdef VERTEX
in vec3 in_vertex;
in vec3 in_normal;
out vec3 v_point;
out vec3 v_normal;

void main() {
    v_point = in_vertex;
    v_normal = in_normal;
    gl_Position = u_matrix * vec4(in_vertex, 1.0);
}
#else
uniform vec3 u_color;
in vec3 v_point;
in vec3 v_normal;
out vec4 f_color;

void main() {
    vec3 normal = normalize(v_normal);
#ifdef FLOOR
    float coarse = noise(v_point.xz * 0.9), fine = noise(v_point.xz * 3.7);
    float rough = 0.25 * u_shading * u_shading;
#else
    // Seen from three sides, since one flat pattern would streak down a steep face.
    vec3 share = normal * normal;
    float coarse = dot(share, vec3(noise(v_point.yz), noise(v_point.xz), noise(v_point.xy)));
    vec3 near = v_point * 4.3;
    float fine = dot(share, vec3(noise(near.yz), noise(near.xz), noise(near.xy)));
    float rough = u_shading * u_shading;
#endif
    vec3 color = u_color * (1.0 + rough * (0.6 * coarse + 0.4 * fine - 0.55));
    color = mix(color, color * vec3(1.35, 0.8, 1.0), rough * smoothstep(0.55, 0.75, coarse));

    float sun = max(dot(normal, u_sun), 0.0);
    float light = 0.5 + 0.2 * normal.y + 0.35 * sun;
    vec2 wave = v_point.xz * 1.5 + 2.2 * coarse;
    float ripple = sin(wave.x + u_time * 0.03) + sin(wave.y * 1.1 - u_time * 0.023)
                 + sin(dot(wave, vec2(0.7, -0.8)) + u_time * 0.017);
    float caustic = max(1.0 - abs(ripple), 0.0);
    light += 0.2 * u_water * sun * caustic * caustic;
    color *= light * mix(vec3(1.0), vec3(0.58, 0.82, 0.92), u_water);
#ifdef FLOOR
    f_color = vec4(color, clarity(v_point));  // it fades into the backdrop, with no horizon
#else
    f_color = vec4(hazed(color, v_point), 1.0);
#endif
}
#endif
