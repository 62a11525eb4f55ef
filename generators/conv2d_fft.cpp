#include "halconv/conv2d_fft.hpp"

#include "halconv/clamp.hpp"
#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

namespace {

/// For an axis that is not transformed. Each of the filter's taps along it is a part of its own.
constexpr Factoring untransformed(int pixels) { return {.size = pixels, .filter_part = 1}; }

// Of the two passes, the longer is next to the images, or to the product, where a thread has most
// to do.

/// For `size` real numbers, whose second half is taken as the imaginary part of their first.
Dft real_dft(const std::string& name, Type type, int size, int radix) {
    return {name, type, std::min(size / 2, radix), std::max(size / 2 / radix, 1), -0.25};
}

Dft complex_dft(const std::string& name, Type type, int size, int radix) {
    return {name, type, size > radix ? size / radix : size, size > radix ? radix : 1};
}

}  // namespace

Conv2dFft::Cuts::Cuts(const Expr& filter, Sizes filters, const Expr& outputs,
                      const Factoring& factoring)
    : parts(1), part(filter), longest_part(std::min(filters.max, factoring.filter_part)) {
    int shortest_part = filters.min;
    if (filters.max > longest_part) {
        shortest_part = std::min(filters.min, longest_part / 2 + 1);
        parts = (filter - 1) / longest_part + 1;
        part = clamp((filter - 1) / parts + 1, shortest_part, longest_part);
    }
    step = factoring.size + 1 - part;
    longest_step = factoring.size + 1 - shortest_part;
    squares = (outputs - 1) / step + 1;
    // A line's sections share its outputs evenly. A GPU is slower on one that is mostly outside it.
    // The runtime's SquareAxis must find the same step, to know where each square starts.
    if (factoring.has_one_axis()) step = clamp((outputs - 1) / squares + 1, 1, longest_step);
}

std::vector<Pass> Conv2dFft::SquareTransform::passes() const {
    std::vector<Pass> all = first.passes;
    all.insert(all.end(), second.passes.begin(), second.passes.end());
    return all;
}

Conv2dFft::Conv2dFft(const Accepts& accepts, const Factoring& factoring, Border border)
    : Conv2d(accepts, border),
      size(factoring.size),
      rows_only(factoring.rows_only),
      columns_only(factoring.columns_only > 0),
      across(filter_width, accepts.filter_width, output_width,
             columns_only ? untransformed(factoring.columns_only) : factoring),
      down(filter_height, accepts.filter_height, output_height,
           rows_only ? untransformed(1) : factoring),
      square_count(across.squares * down.squares * batch),
      term_count((across.parts * down.parts * group_inputs + factoring.term_multiple - 1) /
                 factoring.term_multiple * factoring.term_multiple),
      vertical(rows_only ? Dft("vertical", types.working(), 1, 1)
                         : real_dft("vertical", types.working(), size, factoring.radix)),
      horizontal(columns_only ? Dft("horizontal", types.working(), 1, 1)
                              : (rows_only ? real_dft : complex_dft)("horizontal", types.working(),
                                                                     size, factoring.radix)) {
    if (factoring.shares_columns) {
        define_shared_columns();
    } else {
        define_input();
    }
    define_filter();
    terms = RDom(0, term_count, "terms");
    if (factoring.four_sums) {
        define_four_sums();
    } else {
        define_product(factoring.three_products);
    }
    define_inverse();
    define_square_result();
    define_scattered_output();
}

Conv2dFft::Corner Conv2dFft::corner_of(const Expr& which) const {
    const auto [rows, column] = divide(which, across.squares);
    const auto [image, row] = divide(rows, down.squares);
    return {column * across.step, row * down.step, clamp(image, 0, batch - 1)};
}

Conv2dFft::Term Conv2dFft::current_term() const {
    if (is_const(across.parts) && is_const(down.parts)) return {0, 0, term};
    const auto [rows, column] = divide(term, across.parts);
    const auto [channel, row] = divide(rows, down.parts);
    return {column * across.part, row * down.part, channel};
}

void Conv2dFft::define_input() {
    const Corner corner = corner_of(square);
    const Term part = current_term();
    const Expr channel = within(part.channel, group_inputs);
    input_square(x, y, term, square, g) =
        padded(corner.left + part.left + x, corner.top + part.top + y, channel, g, corner.image);
    const int width = columns_only ? across.longest_step : size;
    input_transform = transform("input", input_square, {width, width, {term, square, g}});
}

void Conv2dFft::define_shared_columns() {
    const auto [image, row] = divide(square, down.squares);
    const auto [channel, part_row] = divide(term, down.parts);
    input_square(x, y, term, square, g) = padded(x, row * down.step + part_row * down.part + y,
                                                 channel, g, clamp(image, 0, batch - 1));
    const Expr width = output_width + filter_width - 1;
    const Transform columns =
        transform_columns("input", input_square, {width, INT32_MAX, {term, square, g}});

    Expr own_row, own_term, square_column, part_column;
    std::tie(own_row, square_column) = divide(square, across.squares);
    std::tie(own_term, part_column) = divide(term, across.parts);
    const Expr left = square_column * across.step + part_column * across.part;
    const Pass& last = columns.passes.back();
    const auto source = [&](const Expr& e, const Expr& s) {
        const Expr column = left + s + horizontal.second * e;
        const Complex value =
            last.result(line / last.strands, line % last.strands, clamp(column, 0, width - 1),
                        clamp(own_term, 0, down.parts * group_inputs - 1),
                        clamp(own_row, 0, down.squares * batch - 1), g);
        return Complex(select(column < width, value.re, literal(0)),
                       select(column < width, value.im, literal(0)));
    };
    input_transform = {
        columns,
        horizontal.forward("input_horizontal", {size / 2, size / 2, {term, square, g}}, source)};
}

void Conv2dFft::define_filter() {
    const Term part = current_term();
    // The first test is decided when compiling, and removes the work on those zeros.
    const Expr inside = y < down.longest_part && y < min(down.part, filter_height - part.top) &&
                        part.left + x < filter_width && part.channel < group_inputs;
    const Expr value = filter(max(part.left + x, 0), within(part.top + y, filter_height),
                              within(part.channel, group_inputs), o, g);
    filter_square(x, y, o, term, g) = select(inside, value, literal(0));
    filter_transform =
        transform("filter", filter_square, {across.part, across.longest_part, {o, term, g}});
}

Transform Conv2dFft::transform_columns(const std::string& name, const Func& squares,
                                       const Lines& columns) const {
    return vertical.forward(name + "_vertical", columns, [&](const Expr& e, const Expr& s) {
        const auto pixel = [&](const Expr& row) -> Expr {
            return squares(line, row, columns.batch[0], columns.batch[1], g);
        };
        const Expr row = s + vertical.second * e;
        return Complex(pixel(row), pixel(row + size / 2));
    });
}

Conv2dFft::SquareTransform Conv2dFft::transform(const std::string& name, const Func& squares,
                                                const Lines& columns) const {
    if (rows_only) return {{}, transform_row(name, squares, columns)};
    const Transform first = transform_columns(name, squares, columns);
    if (columns_only) return {{}, first};
    const Lines rows{size / 2, size / 2, columns.batch};
    return {first,
            horizontal.forward(name + "_horizontal", rows, [&](const Expr& e, const Expr& s) {
                const Expr column = s + horizontal.second * e;
                const Expr exists = column < columns.most && column < columns.count;
                const Complex value = first(line, min(column, columns.count - 1));
                return Complex(select(exists, value.re, literal(0)),
                               select(exists, value.im, literal(0)));
            })};
}

Transform Conv2dFft::transform_row(const std::string& name, const Func& squares,
                                   const Lines& columns) const {
    const auto pixel = [&](const Expr& column) {
        return select(column < columns.most && column < columns.count,
                      squares(column, 0, columns.batch[0], columns.batch[1], g), literal(0));
    };
    return horizontal.forward(name + "_horizontal", {1, 1, columns.batch},
                              [&](const Expr& e, const Expr& s) {
                                  const Expr column = s + horizontal.second * e;
                                  return Complex(pixel(column), pixel(column + size / 2));
                              });
}

// Correlation multiplies by the filter's conjugate.
void Conv2dFft::define_product(bool three_products) {
    const Complex a = input_transform.last().result(element, strand, line, terms, square, g);
    const Expr filter_line = columns_only ? 0 : Expr(line);
    const Complex b = filter_transform.last().result(element, strand, filter_line, o, terms, g);
    const std::vector<Var> axes{element, strand, line, o, square, g};
    const FuncRef sums = product(axes);
    if (three_products) {
        const FactorPair reals{a.re, b.re}, imaginaries{a.im, b.im},
            mixed{a.re + a.im, b.re - b.im};
        multiply_and_sum(sums, literal(0), {{reals}, {imaginaries}, {mixed}});
        output_spectrum(axes) = {sums[0] + sums[1], sums[2] - sums[0] + sums[1]};
    } else {
        const std::vector<FactorPair> real{{a.re, b.re}, {a.im, b.im}};
        const std::vector<FactorPair> imaginary{{a.im, b.re}, {a.re, b.im, /*subtracted=*/true}};
        multiply_and_sum(sums, literal(0), {real, imaginary});
        output_spectrum(axes) = {sums[0], sums[1]};
    }
}

void Conv2dFft::define_four_sums() {
    const Complex a = input_transform.last().result(element, strand, line, term, square / 2, g);
    const Complex b = filter_transform.last().result(element, strand, line, o / 2, term, g);
    input_parts(element, strand, line, term, square, g) = select(square % 2 == 0, a.re, a.im);
    filter_parts(element, strand, line, o, term, g) = select(o % 2 == 0, b.re, b.im);
    multiply_and_sum(product(element, strand, line, o, square, g), literal(0),
                     {{{input_parts(element, strand, line, terms, square, g),
                        filter_parts(element, strand, line, o, terms, g)}}});
    const auto sum_of = [&](int input_part, int filter_part) -> Expr {
        return product(element, strand, line, 2 * o + filter_part, 2 * square + input_part, g);
    };
    output_spectrum(element, strand, line, o, square, g) = {sum_of(0, 0) + sum_of(1, 1),
                                                            sum_of(1, 0) - sum_of(0, 1)};
}

// Scaling first keeps the inverse from overflowing, so a NaN or Inf can only come from the
// spectrum. A square's first output is the sum of the real parts, and the zero passes on those of
// the others.
Conv2dFft::SquareTransform Conv2dFft::inverse_transform() const {
    const Expr scale = literal(2.0 / (rows_only || columns_only ? size : size * size));
    const auto scaled = [&](const Expr& e, const Expr& s) {
        const Complex value = output_spectrum(e, s, line, o, square, g);
        return Complex(value.re * scale + value.im * zero, value.im * scale);
    };
    const Lines columns{across.step, across.longest_step, {o, square, g}};
    if (columns_only)
        return {{}, vertical.inverse("output_vertical", columns, scaled, down.longest_step)};
    const int rows = rows_only ? 1 : size / 2;
    const Transform first = horizontal.inverse("output_horizontal", {rows, rows, {o, square, g}},
                                               scaled, across.longest_step);
    if (rows_only) return {{}, first};
    const int strands = vertical.second > 1 ? vertical.first : 1;
    return {first, vertical.inverse(
                       "output_vertical", columns,
                       [&](const Expr& e, const Expr& s) { return first(line, s + strands * e); },
                       down.longest_step)};
}

void Conv2dFft::define_inverse() {
    output_transform = inverse_transform();
    const Pass& last = output_transform.last();
    const Complex halves = last.result(y % last.length, strand, x, o, square, g);
    unscaled(x, y, o, g, square, strand) = select(y < last.length, halves.re, halves.im);
    strand_outputs = ((rows_only ? across : down).longest_step + last.strands - 1) / last.strands;
}

void Conv2dFft::define_square_result() {
    site = {x, y, o, g, square, strand};
    // The clamp must not hide an Inf from the fix-up. Times zero, it is a NaN.
    const Expr total = unscaled(site);
    result(site) = rounded_to(
        types.element, clamp_keeping_nan(plus_bias(total), clamp_low, clamp_high) + total * zero);
}

// Each output lies in one square, so no two places are the same. Gathering instead would cost every
// output a division by the step, which is not a constant.
void Conv2dFft::define_scattered_output() {
    const int strands = output_transform.last().strands;
    places = RDom({{0, rows_only ? 1 : across.step},
                   {0, strand_outputs},
                   {0, group_outputs},
                   {0, groups},
                   {0, square_count},
                   {0, strands}},
                  "places");
    const Corner corner = corner_of(places[4]);
    const Expr position = places[1] * strands + places[5];
    const Expr column = corner.left + (rows_only ? position : Expr(places[0]));
    const Expr row = rows_only ? 0 : position;
    if (rows_only) {
        places.where(position < min(across.step, output_width - corner.left));
    } else {
        places.where(column < output_width);
        places.where(row < min(down.step, output_height - corner.top));
    }

    define_output(undef(types.element));
    const OutputImageParam image = output.output_buffer();
    output(promise_below(column, image.width()), promise_below(corner.top + row, image.height()),
           places[2], places[3], corner.image) =
        result(places[0], places[1], places[2], places[3], places[4], places[5]);
    allow_any_order(output, 0);
}

}  // namespace halconv
