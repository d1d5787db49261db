// Source code, with the rows of a report beside their lines.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/output/report.hpp"

namespace upc::output {

struct AnnotatedLine {
    std::uint32_t line = 0;
    std::string text;  // empty where the source was not found
    std::vector<const statistics::ReportRow*> rows;
};

struct AnnotatedFunction {
    std::string name;
    std::string file;
    std::vector<AnnotatedLine> lines;
};

// In text or JSON.
std::string annotation(std::span<const AnnotatedFunction> functions,
                       const statistics::Report& report, const ReportStyle& style);

}  // namespace upc::output
