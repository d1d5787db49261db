// Everyday work for the C++ compiler.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

std::vector<std::string> commonest(const std::vector<std::string>& words) {
    std::map<std::string, int> counts;
    for (const std::string& word : words) ++counts[word];
    std::vector<std::string> distinct;
    for (const auto& [word, count] : counts) distinct.push_back(word);
    std::sort(distinct.begin(), distinct.end(),
              [&](const auto& one, const auto& other) { return counts[one] > counts[other]; });
    return distinct;
}
