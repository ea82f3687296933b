// A texture stretched over a rectangle of the screen.

#ifdef VERTEX
uniform vec4 u_rectangle;  // where the texture's first and last corners go, in clip space
in vec2 in_corner;
out vec2 v_corner;

void main() {
    v_corner = in_corner;
    gl_Position = vec4(mix(u_rectangle.xy, u_rectangle.zw, in_corner), 0.0, 1.0);
}
#else
uniform sampler2D u_picture;
in vec2 v_corner;
out vec4 f_color;

void main() {
    f_color = texture(u_picture, v_corner);
}
#endif
