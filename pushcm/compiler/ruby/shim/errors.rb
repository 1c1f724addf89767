# frozen_string_literal: true

module Puppet
  class Error < RuntimeError
    attr_accessor :original

    # Puppet's errors also take a place and a cause, which the compiler works out for itself.
    def initialize(message = nil, *details)
      super(message)
      @original = details.find { |detail| detail.is_a?(Exception) }
    end
  end

  class DevError < Error; end
  class ExecutionFailure < Error; end
  class ParseError < Error; end
  class ResourceError < Error; end
  class ParseErrorWithIssue < ParseError; end
  class PreformattedError < ParseErrorWithIssue; end

  module DataBinding
    class LookupError < Error; end
  end
end
