#include "lib/text/printer/decimal.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>

#include "hlo/ir/float_format.h"

namespace hlo::text {
namespace {

// The powers of ten that a double holds exactly.
constexpr int kLargestPower = 22;
constexpr auto kPowersOfTen = [] {
  std::array<double, kLargestPower + 1> powers{1};
  for (int i = 1; i <= kLargestPower; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

double Scale(double value, int power) {
  return power >= 0 ? value * kPowersOfTen[power] : value / kPowersOfTen[-power];
}

// digits * 10^(exponent - count + 1), where `digits` has `count` digits.
struct Decimal {
  uint32_t digits;
  int count;
  int exponent;
};

// Rounds to at most 9 digits with one multiplication, which is several times quicker than to_chars
// with a precision. Gives up where that multiplication's own rounding could change the result.
// Out of line, returning the optional through memory takes as long as the arithmetic.
[[gnu::always_inline]] inline std::optional<Decimal> Round(double magnitude, int count) {
  // 1233 / 4096 is log10(2), so this is the decimal exponent or one less.
  int exponent = (static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023) * 1233 >> 12;
  if (std::abs(count - 1 - exponent) >= kLargestPower) return std::nullopt;
  double scaled = Scale(magnitude, count - 1 - exponent);
  if (scaled >= kPowersOfTen[count]) scaled = Scale(magnitude, count - 1 - ++exponent);
  auto digits = static_cast<uint32_t>(scaled);
  const double fraction = scaled - digits;
  if (std::fabs(fraction - 0.5) < 1e-6) return std::nullopt;
  digits += fraction > 0.5 ? 1 : 0;
  if (digits == kPowersOfTen[count]) return std::nullopt;
  return Decimal{digits, count, exponent};
}

std::string_view Spell(bool is_negative, Decimal decimal, DecimalBuffer& buffer) {
  char digits[10];
  char* last = std::to_chars(digits, std::end(digits), decimal.digits).ptr;
  const bool is_scientific = decimal.exponent < -4 || decimal.exponent >= decimal.count;
  char* const point = digits + (is_scientific ? 1 : std::max(decimal.exponent + 1, 0));
  while (last > point && last[-1] == '0') --last;

  char* next = buffer.data();
  if (is_negative) *next++ = '-';
  if (point == digits) *next++ = '0';
  for (const char* digit = digits; digit < last; ++digit) {
    if (digit == point) *next++ = '.';
    if (digit == point && point == digits) next = std::fill_n(next, -decimal.exponent - 1, '0');
    *next++ = *digit;
  }
  if (is_scientific) {
    *next++ = 'e';
    *next++ = decimal.exponent < 0 ? '-' : '+';
    *next++ = static_cast<char>('0' + std::abs(decimal.exponent) / 10);
    *next++ = static_cast<char>('0' + std::abs(decimal.exponent) % 10);
  }
  return {buffer.data(), next};
}

std::string_view SpellSlowly(double value, int count, DecimalBuffer& buffer) {
  return {
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::general, count).ptr};
}

std::string_view Spell(double value, int count, DecimalBuffer& buffer) {
  const std::optional<Decimal> decimal = Round(std::fabs(value), count);
  return decimal ? Spell(value < 0, *decimal, buffer) : SpellSlowly(value, count, buffer);
}

double Read(std::string_view text) {
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

}  // namespace

std::string_view SpellFloat(ElementType type, double value, DecimalBuffer& buffer) {
  const int count = FormatOf(type).printed_digits;
  if (type == ElementType::kF64) {
    const std::string_view text = SpellSlowly(value, count, buffer);
    return Read(text) == value ? text : SpellSlowly(value, 17, buffer);
  }
  if (type != ElementType::kF32) return Spell(value, count, buffer);

  const double magnitude = std::fabs(value);
  const std::optional<Decimal> decimal = Round(magnitude, count);
  const double read_back = decimal ? Scale(decimal->digits, decimal->exponent + 1 - count)
                                   : Read(SpellSlowly(magnitude, count, buffer));
  if (static_cast<float>(read_back) != magnitude) return Spell(value, 9, buffer);
  return decimal ? Spell(value < 0, *decimal, buffer) : SpellSlowly(value, count, buffer);
}

}  // namespace hlo::text
